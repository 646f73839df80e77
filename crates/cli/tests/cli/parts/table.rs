//! What a part can and cannot ask for.

use serde_json::json;

use crate::fixture::{each_user, ordinary, with_node};

#[test]
fn with_no_entry_a_part_computes_logs_and_returns_and_nothing_more() {
    for fixture in each_user() {
        let source = "\u{feff}#!/usr/bin/env hardpan\r\nconsole.log('a\\x1b[2J', {b: [1]}, new Date(0).getHours());\r\n\
            await new Promise(done => setTimeout(done, 5)); queueMicrotask(() => {}); return {sum: 1 + 2, text: `x\r\ny`}";
        let ended = fixture.part(source, "").expect(0, &[]);
        assert_eq!(
            (&*ended.stdout, &*ended.stderr),
            ("{\"sum\":3,\"text\":\"x\\ny\"}\n", "a\\x1b[2J {\"b\":[1]} 0\n")
        );
        for call in [
            "parts.learn()",
            "parts.teach('a', 1)",
            "parts.draw(() => '')",
            "parts.style('')",
            "parts.when('click', 'a', () => {})",
            "tools.any()",
        ] {
            fixture
                .part(&format!("\n{call}"), "")
                .expect(3, &["p.js:2: denied: the envelope has no [parts.p]"]);
        }
        for name in ["window", "document", "store", "process", "fetch", "require", "std", "os"] {
            fixture
                .part(&format!("\n\n{name}.a"), "")
                .expect(1, &[&format!("p.js:3: ReferenceError: {name} is not defined")]);
        }
    }
}

#[test]
fn each_failure_is_a_plain_error_with_its_line() {
    let fixture = ordinary();
    for (source, message) in [
        ("\nimport fs from 'fs'", "p.js:2: a part has no modules"),
        ("await import('./p.js')", "a part has no modules"),
        ("1;\nlet = = 2", "p.js:2: SyntaxError"),
        ("setTimeout(() => {\nnull.a })", "p.js:2: TypeError"),
        ("Promise.reject(new RangeError('lost')); return 1", "p.js:1: RangeError: lost"),
        ("throw {a: 1}", "uncaught {\"a\":1}"),
        ("throw Object.assign(new Error('x'), {name: 'Denied', denial: 0})", "Denied: x"),
        ("await new Promise(() => {})", "can never settle"),
        (" \n// nothing\n/* at all */;", "the part is empty"),
        ("return 1n", "TypeError"),
    ] {
        assert_eq!(fixture.part(source, "").expect(1, &[message]).stdout, "");
    }
    fixture.attempt("hardpan part run missing.js").expect(2, &["cannot read"]);
    fixture.attempt("hardpan part run - < /dev/zero").expect(2, &["too long"]);
}

#[test]
fn state_lasts_is_one_parts_own_and_takes_only_listed_keys() {
    let fixture = ordinary();
    fixture.envelope("[parts.p]\nkeys = ['a', 'b']\n[parts.other]\nkeys = ['a', 'secret']");
    fixture.sh("echo 'parts.teach({a: 7, secret: 8})' > other.js; hardpan part run other.js");
    fixture.part("await parts.teach('a', {x: 1}); await parts.teach({b: 2}); return parts.teach({n: 5}, (s, o) => ({...s, b: s.b + o.n}))", "").expect(0, &[]);
    for (call, key) in [
        ("learn('secret')", "secret"),
        ("learn('other.a')", "other.a"),
        ("teach({a: 0, secret: 1})", "secret"),
        ("teach('c', undefined)", "c"),
        ("teach({a: 0}, (state, object) => ({...object, sneaked: 1}))", "sneaked"),
        ("teach('__proto__', {a: 0})", "__proto__"),
    ] {
        fixture
            .part(&format!("await parts.{call}"), "")
            .expect(3, &[&format!("the key `{key}` is not one of this part's"), "parts.p.keys"]);
    }
    let caught = "return [await parts.learn(), await parts.learn('b'), await parts.teach('z', 1).catch(error => [error.name, error.rule])]";
    assert_eq!(
        fixture.part(caught, "").expect(0, &[]).stdout,
        "[{\"a\":{\"x\":1},\"b\":7},7,[\"Denied\",\"parts.p.keys\"]]\n"
    );
    assert_eq!(
        fixture.receipts().iter().filter(|receipt| receipt["rule"] == "parts.p.keys").count(),
        7
    );

    fixture
        .part("parts.teach({}, () => ({b: 0}))", "--trace")
        .expect(0, &["part > {\"do\":\"teach\"", "host > {\"ok\""]);
    fixture.write("p.js", "await parts.teach({}, ({b}) => ({b: b + 1}))");
    assert_eq!(fixture.json("for n in $(seq 16); do hardpan part run p.js >&2 & done; wait; hardpan part run p.js --json")["state"], json!({ "b": 17 }));
}

#[test]
fn a_part_calls_only_its_tools_and_their_time_is_their_own() {
    let fixture = ordinary();
    fixture.envelope(
        "[parts.p]\ntools = ['slow', 'failing']\ntime = '1s'\n[tools.other]\ncommand = ['true']\n[tools.failing]\ncommand = ['ls', 'missing']
        [tools.slow]\ncommand = ['sh', '-c', 'sleep 1.2; echo \"[$0]\"', '{n}']\nparams.n = { type = 'integer', max = 5 }",
    );
    let source = "const failure = (call) => call.catch(error => error.rule ?? error.name);
        return [await tools.slow({n: 5}), await failure(tools.slow({n: 6})), await failure(tools.other()), await failure(tools.failing())]";
    fixture
        .part(source, "")
        .expect(0, &[r#"[[5],"tools.slow.params.n.max","parts.p.tools","ToolError"]"#]);
    fixture.part("tools.slow({n: 6})", "").expect(3, &["p.js:1: denied: `n` must be at most 5"]);
}

#[test]
fn an_mcp_client_can_run_a_script_over_the_tools() {
    let fixture = with_node().with_example("crews");
    fixture.sh("hardpan trust");
    let script = "for (const hours of [1, 2]) await tools.assign({state: `target/crews.json`, crew: `north`, hours}); console.log(`hi`); return tools.roster({state: `target/crews.json`})";
    let calls = json!([["run_script", { "code": script }], ["run_script", { "code": "await tools.other()" }]]);
    let (tools, results) = fixture.mcp_client("current", &calls, "hardpan mcp --scripts");
    assert_eq!(
        results[0]["content"],
        json!([{ "type": "text", "text": "{\"north\":3}" }, { "type": "text", "text": "Logged:\nhi\n" }])
    );
    assert!(
        results[1]["isError"] == true && results[1].to_string().contains("at line 1"),
        "{results}"
    );

    let declarations = tools[2]["description"]
        .as_str()
        .unwrap()
        .split("```")
        .nth(1)
        .unwrap()
        .trim_start_matches("ts");
    let check = |call: &str| {
        fixture.write(
            "script.ts",
            &format!(
                "{declarations}\ntools.assign({{ state: 'target/crews.json', hours: 1, {call} }});"
            ),
        );
        fixture.attempt(&format!(
            "node {}/node_modules/.bin/tsc --noEmit --strict --lib es2020 script.ts",
            crate::fixture::peers().display()
        ))
    };
    check("crew: 'south'").expect(0, &[]);
    check("crew: 'east'").expect(2, &["east"]);
    assert_eq!(
        fixture.mcp_client("current", &json!([]), "hardpan mcp").0.as_array().unwrap().len(),
        2
    );
}

#[test]
fn numbers_pass_exactly_and_half_a_character_is_replaced() {
    let fixture = crate::fixture::ordinary();
    fixture.envelope("parts.p.keys = ['all']");
    fixture.write("p.js", r#"const all = Array.from({ length: 1000 }, (_, n) => n / 7 * 1.1);
        await parts.teach({ all });
        return [(await parts.learn("all")).every((each, n) => each === all[n]), "😀".slice(0, 1), "\\ud83d😀"];"#);
    assert_eq!(
        fixture.json("hardpan part run p.js"),
        serde_json::json!([true, "\u{fffd}", "\\ud83d😀"])
    );
}

#[test]
fn a_tools_output_is_never_passed_on_cut() {
    let fixture = crate::fixture::ordinary();
    fixture
        .envelope("parts.p.tools = ['big']\ntools.big.command = ['head', '-c', '5M', '/dev/zero']");
    fixture
        .attempt("echo 'await tools.big()' > p.js; hardpan part run p.js")
        .expect(1, &["too long to pass on"]);
}
