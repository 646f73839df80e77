//! How soon a save reaches a run, and how soon a synced run's write goes live.

use crate::fixture::Fixture;
use crate::join::Started;
use crate::measure::{Contender, compare};

/// Copies each new `ping` to `pong`, and looks again a thousand times a second.
const ECHO: &str = r#"
import time
last = None
while True:
    text = open("ping").read()
    if text != last:
        last = text
        open(PONG, "w").write(text)
    time.sleep(0.001)
"#;

/// Saves a new `ping` as an editor would, and waits for it in `pong`.
const SAVE: &str = r#"n=$(date +%N); echo $n > ping.new; mv ping.new ping
until read -r seen < $1 && [ "$seen" = $n ]; do sleep 0.001; done"#;

/// The aims are 200 ms for a save to flow in, and a second for `--sync`.
pub fn latency() {
    let bare = Fixture::with_files(20_000);
    let overlay = Fixture::with_files(20_000);
    let copy = Fixture::with_files(20_000);

    // The answer to a save comes through a `write` grant. That of a synced run has to be adopted.
    for (title, flags, pong) in [
        ("From a save to the run's answer", "--write ../out", "../out/pong"),
        ("From a save to the adoption of the run's answer", "--sync", "pong"),
    ] {
        let mut runs = Vec::new();
        for (fixture, staging) in
            [(&bare, None), (&overlay, Some("overlay")), (&copy, Some("copy"))]
        {
            std::fs::write(fixture.scratch().join("save"), SAVE).expect("it is writable");
            let echo = ECHO.replace("PONG", &format!("{pong:?}"));
            fixture.shell(&format!(
                "mkdir -p ../out; : > ping; : > {pong}; cat > echo.py <<'END'{echo}END"
            ));
            match staging {
                Some(staging) => {
                    runs.push(Started::new(fixture, &format!("{flags} --staging {staging}")));
                    fixture.shell("hardpan exec -- sh -c 'python3 echo.py > /dev/null 2>&1 &'");
                }
                None => fixture.shell("python3 echo.py > /dev/null 2>&1 & echo $! > ../pid"),
            }
        }

        let line = format!("sh ../save {pong}");
        let named = [(&bare, "no sandbox"), (&overlay, "by overlay"), (&copy, "by copy")];
        compare(
            title,
            60,
            &named.map(|(fixture, name)| Contender::new(fixture, &line).named(name)),
        );
        bare.shell("kill $(cat ../pid)");
    }
}
