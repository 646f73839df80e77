//! File operations through `hardpan rpc`, for each user on each floor. The SDKs' own tests have the rest.

use serde_json::Value;

use super::each_run;
use crate::fixture::Started;

/// Prints the answer to one request, with the method and parameters of its arguments, on the default stage.
const CLIENT: &str = r#"
import json, subprocess, sys
server = subprocess.Popen(["hardpan", "rpc"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
def ask(method, **params):
    print(json.dumps(dict(jsonrpc="2.0", id=1, method=method, params=params)), file=server.stdin, flush=True)
    return server.stdout.readline()
ask("initialize", version=1)
ask("open", folder=".", name="default")
print(ask(sys.argv[1], sandbox=1, **dict(word.split("=", 1) for word in sys.argv[2:])))
"#;
const EACCES: i32 = 13;

fn ask(run: &Started, request: &str) -> Value {
    run.write("../client.py", CLIENT);
    run.json(&format!("/usr/bin/python3 -IS ../client.py {request}"))
}

#[test]
fn a_planted_symlink_does_not_lead_into_the_process_that_reads_it() {
    for run in each_run() {
        run.sh("hardpan exec sh -c 'echo hi > plain; ln -s plain link'");
        assert_eq!(ask(&run, "read_file path=link")["result"]["data"], "aGkK");

        for own in ["status", "exe"] {
            run.sh(&format!(
                "hardpan exec sh -ec 'ln -s /proc/self/{own} .; head -c 1 {own}' > /dev/null"
            ));
            let answer = ask(&run, &format!("read_file path={own}"));
            assert_eq!(answer["error"]["data"]["errno"], EACCES, "{own}");
        }
    }
}

#[test]
fn a_planted_symlink_does_not_lead_a_write_to_a_live_file() {
    for run in each_run() {
        run.sh(r#"echo mine > ~/diary; hardpan exec ln -s "$HOME/diary" link"#);
        assert!(ask(&run, "read_file path=link")["error"].is_object());
        ask(&run, "write_file path=link data=aGkK");
        assert_eq!(run.sh("cat ~/diary"), "mine\n");
    }
}
