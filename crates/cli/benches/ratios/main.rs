//! Measures hardpan against other programs doing the same work, in one run on one machine.
//!
//! `cargo bench` runs every group; `cargo bench -- start` runs those whose name has that word.
//! `cargo bench -- growth/commits,branches` runs only those parts of `day`, `growth` or `home`.

mod calls;
mod day;
mod fixture;
mod flow;
mod gate;
mod growth;
mod history;
mod home;
mod join;
mod measure;
mod parts;
mod peers;
mod relay;
mod sdk;
mod secrets;
mod selection;
mod stage;
mod start;
mod work;

fn main() {
    let wanted = selection::words();
    if std::env::args().any(|word| word == "--client") {
        let port = wanted[1].parse().expect("a port");
        return match wanted[0].strip_prefix("tls-") {
            Some(job) => secrets::client(job, port),
            None => relay::client(&wanted[0], port),
        };
    }

    let groups: &[(&str, fn())] = &[
        ("start", start::start),
        ("home", home::home),
        ("peers", start::peers),
        ("day", day::day),
        ("crowd", start::crowd),
        ("compile", work::compile),
        ("grep", work::grep),
        ("exec", join::exec),
        ("search", join::search),
        ("idle", join::idle),
        ("leak", join::leak),
        ("flow", flow::latency),
        ("large", stage::large),
        ("growth", growth::growth),
        ("adopt", stage::adopt),
        ("checkpoint", history::checkpoint),
        ("thousand", history::thousand),
        ("hook", calls::hook),
        ("broker", calls::broker),
        ("gateway", calls::gateway),
        ("log", calls::log),
        ("halt", calls::halt),
        ("legs", gate::legs),
        ("parts", parts::parts),
        ("relay", relay::relay),
        ("secrets", secrets::secrets),
        ("sdk", sdk::commands_and_memory),
        ("ray", sdk::ray),
    ];
    for word in &wanted {
        let is_known = groups.iter().any(|(name, _)| selection::names_group(word, name));
        assert!(is_known, "`{word}` names no group");
    }
    for (name, group) in groups {
        if wanted.is_empty() || wanted.iter().any(|word| selection::names_group(word, name)) {
            group();
        }
    }
}
