//! Giving a file to another user or group.

use crate::fixture::{each_user, ordinary};

/// Prints what comes of each call of the `chown` family, for each sort of id and of file.
const TRY_EACH: &str = r#"
import errno, os
here = os.open(".", os.O_RDONLY)
file = os.open("file", os.O_RDONLY)
calls = {
    "chown": lambda *ids: os.chown("file", *ids),
    "lchown": lambda *ids: os.lchown("dangling", *ids),
    "fchown": lambda *ids: os.fchown(file, *ids),
    "fchownat": lambda *ids: os.chown("dangling", *ids, dir_fd=here, follow_symlinks=False),
    "by descriptor's path": lambda *ids: os.chown(f"/dev/fd/{file}", *ids),
    "missing": lambda *ids: os.chown("dangling", *ids),
    "empty": lambda *ids: os.chown("", *ids),
    "below a file": lambda *ids: os.chown("file/below", *ids, dir_fd=here),
    "closed": lambda *ids: os.fchown(99, *ids),
}
for name, call in calls.items():
    for ids in [(os.getuid(), os.getgid()), (-1, -1), (4321, -1), (-1, 4321), (os.getuid(), 4321)]:
        try:
            call(*ids)
            print(name, ids, "done")
        except OSError as error:
            print(name, ids, errno.errorcode[error.errno])
"#;

#[test]
fn chown_has_the_result_that_it_has_outside() {
    let fixture = ordinary();
    fixture.write("try.py", TRY_EACH);
    let outside = fixture.sh("touch file; ln -s nowhere dangling; /usr/bin/python3 try.py");
    assert_eq!(outside.matches("EPERM").count(), 5 * 3, "{outside}");

    for flags in ["--rm", "--rm --explain"] {
        let inside = fixture.attempt_run(flags, "/usr/bin/python3 try.py").expect(0, &[]);
        assert_eq!(inside.stdout, outside, "{flags}");
    }
}

#[test]
fn fakeroot_packs_and_unpacks_another_users_files() {
    let script =
        "fakeroot sh -ec 'touch a; chown 12:34 a; tar cf a.tar a; mkdir out; tar xf a.tar -C out
        cp -p out/a b; install -o 56 -g 78 a c; stat -c %u:%g out/a b c'";
    for fixture in each_user() {
        assert_eq!(fixture.run(script), "12:34\n12:34\n56:78\n");
    }
}
