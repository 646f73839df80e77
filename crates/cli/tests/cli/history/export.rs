//! `hardpan export`.

use crate::fixture::{Snapshot, Started, each_staging, ordinary};

#[test]
fn an_export_has_the_files_that_an_adoption_would_leave() {
    for fixture in each_staging() {
        let run = Started::new(fixture.with_repository(), "");
        run.exec(
            "echo 1 > a; chmod 700 a; rm src/one; ln -s /etc link; mkdir target; touch target/x",
        );
        run.sh("hardpan export ../out; hardpan adopt");
        let exported = Snapshot::content(&run.workspace.join("../out"));
        exported.assert_is(&run.content().without(".git"), "");
    }
}

#[test]
fn an_export_overwrites_nothing_and_follows_no_staged_link() {
    let fixture = ordinary().with_repository();
    fixture.sh("mkdir ../full ../elsewhere; echo mine > ../full/numbers");
    fixture.run("rm -r src; ln -s ../elsewhere src; echo 1 > numbers");
    fixture.attempt("hardpan export ../full").expect(2, &["empty"]);
    fixture.sh("hardpan export ../out");
    assert_eq!(fixture.sh("cat ../full/numbers ../out/numbers; ls ../elsewhere"), "mine\n1\n");
}
