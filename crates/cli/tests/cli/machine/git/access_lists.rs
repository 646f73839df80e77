//! Files whose access lists name other users and groups.

use super::each_method;
use crate::fixture::ordinary;

#[test]
fn files_with_access_lists_are_written_and_copied_and_keep_their_lists() {
    for fixture in each_method() {
        fixture.sh("setfacl -R -m u:1:rwX,g:2:rX -m d:u:1:rwX .; setfacl -b src/one");
        let work = "echo more >> numbers; echo two > src/one; git commit -qam agent; touch new
            cp -p numbers copy; cp -a src tree; cp -a numbers /tmp; stat -c %a new copy tree";
        let outside = fixture.sh(&format!(
            "cp -a . ../twin; cd ../twin; mkdir ../tmp; {}",
            work.replace("/tmp", "../tmp")
        ));
        for flags in ["--rm", ""] {
            assert_eq!(fixture.attempt_run(flags, work).expect(0, &[]).stdout, outside);
        }

        let lists = "getfacl -n numbers src/one new";
        let expected = fixture.sh(&format!("cd ../twin; {lists}"));
        assert!(expected.contains("user:1:rw"), "{expected}");
        assert_eq!(fixture.sh(&format!("hardpan adopt >&2; {lists}")), expected);
    }
}

#[test]
fn one_file_with_a_list_can_be_written_in_a_run_that_keeps_nothing() {
    let fixture = ordinary().with_repository();
    fixture.sh("setfacl -m g:2:r src/one");
    let ended = fixture.attempt_run("--rm", "echo two >> src/one; cat src/one");
    assert_eq!(ended.expect(0, &[]).stdout, "one\ntwo\n");
    assert_eq!(fixture.read("src/one"), "one\n");
}
