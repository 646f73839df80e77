//! Real programs in a run that stays up.

use crate::fixture::{Started, peers, with_node};

#[test]
fn claude_code_sees_a_save_and_commits_on_top_of_the_users_commit() {
    let fixture = with_node().with_repository();
    let peers = peers().display();
    // The scripted model has the agent run this, in a lab where the model is the only host.
    fixture.write(
        "../../../step",
        "cat src/one; echo first > first; echo second > second
        until grep -q saved src/one; do sleep 0.02; done; cp src/one seen
        until git log --format=%s | grep -q user; do sleep 0.02; done
        git add second seen && git commit -qm agent && echo done > /tmp/done
        until test -e go-on; do sleep 0.02; done; echo history=$(git log --format=%s) status=[$(git status --short -uno)]",
    );
    let script = format!(
        "export ANTHROPIC_API_KEY=dummy-key ANTHROPIC_BASE_URL=http://localhost:9000; /usr/bin/python3 {peers}/model.py
        PATH={peers}/node_modules/.bin:$PATH hardpan run --profile claude --read {peers} --allow-host localhost:9000 \
            --timeout 2m -- claude -p go --dangerously-skip-permissions &
        agent=$!
        wait_for() {{ until hardpan exec -- test -s $1 2> /dev/null; do kill -0 $agent; sleep 0.05; done; }}

        wait_for second; echo saved > tmp; mv tmp src/one
        wait_for seen; hardpan adopt first
        git add first src; git commit -qm user
        wait_for /tmp/done; hardpan adopt
        touch go-on; wait $agent"
    );
    fixture.in_lab(&script).0.expect(0, &["all done"]);

    assert_eq!(
        fixture.sh("git log --format=%s; git status --short -uno; cat seen"),
        "agent\nuser\nfirst\nsaved\n"
    );
    assert!(fixture.read("../../../requests").contains("history=agent user first status=[]"));
    assert_eq!(fixture.status(), [""; 0]);
}

#[test]
fn vites_dev_server_reloads_on_a_save_outside() {
    let peers = peers().display();
    for staging in ["overlay", "copy"] {
        let mut fixture = with_node().with_repository();
        fixture.staging = staging;
        fixture.sh(r#"echo '<script type="module" src="/main.js"></script>' > index.html; echo 'console.log("first");' > main.js"#);
        let run = Started::new(fixture, &format!("--read {peers}"));

        run.exec(&format!("node {peers}/node_modules/vite/bin/vite.js --host 127.0.0.1 --port 5173 > /tmp/server 2>&1 &"));
        run.sees("grep -c ready /tmp/server || cat /tmp/server", "1\n");
        run.exec(&format!("node {peers}/vite-client.js 5173 > /tmp/page 2>&1 &"));
        run.sees("cat /tmp/page", "connected console.log(\"first\");\n");

        for (save, word) in
            [("> main.js", "second"), ("> tmp; mv tmp main.js", "third"), ("> main.js", "fourth")]
        {
            // Vite drops a change that comes within 50 ms of the last, with or without a sandbox.
            run.sh(&format!("sleep 0.3; echo 'console.log(\"{word}\");' {save}"));
            run.sees("tail -n 1 /tmp/page", &format!("full-reload console.log(\"{word}\");\n"));
        }
    }
}
