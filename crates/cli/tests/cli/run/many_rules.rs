//! Rules with so many matches that their mounts are made in another way.

use crate::fixture::ordinary;

#[test]
fn each_of_many_frozen_paths_is_read_only_and_keeps_its_masks() {
    let fixture = ordinary();
    fixture.sh("seq -f %g.lock 70 | xargs touch; mkdir z.lock; echo secret > z.lock/key; echo shown > z.lock/file");
    fixture.envelope("[files]\ndeny_write = ['*.lock']\nhide = ['z.lock/key']");
    let script = "for path in *.lock z.lock/file; do if test -w $path; then exit 1; fi; done
        if cat z.lock/key; then exit 1; fi; cat z.lock/file; touch other";
    for flags in ["--rm", "--write ."] {
        fixture.attempt_run(flags, script).expect(0, &["shown"]);
    }
}
