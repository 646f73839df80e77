//! Nothing in a part fails in silence, or under another name.

use serde_json::json;

use crate::fixture::ordinary;

#[test]
fn a_thrown_value_of_any_kind_is_reported_as_itself() {
    let fixture = ordinary();
    for (source, message) in [
        ("throw null", "p.js: uncaught null"),
        ("await Promise.reject(null)", "p.js: uncaught null"),
        ("throw ''", "uncaught \"\""),
        ("throw { toJSON() {} }", "uncaught undefined"),
        (
            "const { proxy, revoke } = Proxy.revocable({}, {}); revoke(); throw proxy",
            "uncaught [object that",
        ),
        ("throw Object.assign(new Error(), { toString() { throw 1 } })", "uncaught [object that"),
        ("throw new Error('big'.repeat(1e6))", "Error: bigbig"),
        ("queueMicrotask(() => { throw 7 })", "uncaught 7"),
        ("\nqueueMicrotask(() => null.a)", "p.js:2: TypeError"),
        ("throw new Error('could not load module list')", "Error: could not load module list"),
        ("let imported;\nimported = JSON.parse('{')", "SyntaxError"),
    ] {
        fixture.part(source, "").expect(1, &[message]);
    }
}

#[test]
fn a_value_that_json_cannot_hold_is_an_error_wherever_it_goes() {
    let fixture = ordinary();
    fixture.envelope("parts.p = { keys = ['a'], tools = ['t'] }\ntools.t.command = ['true']");
    let source = "const cycle = []; cycle.push(cycle);
        const deep = Array(200).fill().reduce((inner) => [inner], 0);
        const values = [NaN, -Infinity, new Map([[1, 2]]), new Set(), () => {}, Symbol(), 1n, /a/, new Date(NaN), Promise.resolve(), new Uint8Array(1), cycle, deep];
        const uses = [(a) => parts.teach('a', a), (a) => parts.teach({}, () => ({ a: [a] })), (a) => tools.t({ a })];
        const silent = [];
        for (const [index, value] of values.entries()) for (const use of uses) {
            const error = await use(value).then(() => {}, (error) => error);
            if (!(error instanceof TypeError)) silent.push(`${index}: ${use}: ${error}`);
        }
        return [silent, await parts.learn()]";
    assert_eq!(fixture.part(source, "").expect_json(0), json!([[], {}]));

    // A copy stays in the part, so it may lose what JSON does.
    let copied = fixture.part("return structuredClone([new Map(), NaN])", "");
    assert_eq!(copied.expect_json(0), json!([{}, null]));

    fixture.part("return { total: 0 / 0 }", "").expect(1, &["JSON cannot hold NaN, at `total`"]);
    fixture.part("return () => {}", "").expect(1, &["JSON cannot hold a value of type Function"]);
    fixture
        .part("return parts.teach('a', undefined)", "")
        .expect(0, &["cannot hold undefined", "{\"a\":null}"]);
    assert_eq!(
        fixture
            .part("return [new Date(0), new RangeError('why'), { gone: undefined }]", "")
            .expect_json(0),
        json!(["1970-01-01T00:00:00.000Z", { "name": "RangeError", "message": "why" }, {}])
    );
}

#[test]
fn a_tool_with_no_command_is_no_success() {
    let fixture = ordinary();
    fixture.envelope("tools.book.params.hours = { type = 'integer' }\nparts.p.tools = ['book']");
    fixture
        .part("await tools.book({ hours: 8 }); return 'booked'", "")
        .expect(1, &["ToolError: `book` has no command", "nothing was carried out"]);
}

#[test]
fn an_event_that_no_listener_hears_is_reported_with_the_reason() {
    let fixture = ordinary();
    fixture.envelope("[parts.p]");
    let source = "await parts.draw(() => '<button>Go</button><i></i><u disabled></u>'); await parts.when('clik', 'button', () => {})";
    for (event, why) in [
        ("click:button", "no listener heard `click` on `button`: the part listens only for clik"),
        ("clik:i", "no selector for that type matches"),
        ("clik:u", "that element is disabled"),
    ] {
        let ended = fixture.part(source, &format!("--json --event {event}"));
        assert!(ended.stderr.contains(why), "{ended:?}");
        assert!(ended.expect_json(0)["unheard"][0].as_str().unwrap().contains(why));
    }
    assert_eq!(fixture.part(source, "--event clik:button").expect(0, &[]).stderr, "");
    fixture.part(&format!("{source}; await parts.focus('b')"), "").expect(1, &["matches `b`"]);
}
