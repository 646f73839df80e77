//! Measures hardpan against other programs doing the same work, in one run on one machine.
//!
//! `cargo bench` runs every group; `cargo bench -- start` runs those whose name has that word.

mod calls;
mod fixture;
mod flow;
mod gate;
mod history;
mod join;
mod measure;
mod parts;
mod relay;
mod sdk;
mod secrets;
mod stage;
mod start;
mod work;

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    if std::env::args().any(|word| word == "--client") {
        let port = wanted[1].parse().expect("a port");
        return match wanted[0].strip_prefix("tls-") {
            Some(job) => secrets::client(job, port),
            None => relay::client(&wanted[0], port),
        };
    }

    let groups: &[(&str, fn())] = &[
        ("start", start::start),
        ("home", start::furnished_home),
        ("crowd", start::crowd),
        ("compile", work::compile),
        ("grep", work::grep),
        ("exec", join::exec),
        ("search", join::search),
        ("idle", join::idle),
        ("leak", join::leak),
        ("flow", flow::latency),
        ("large", stage::large),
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
    for (name, group) in groups {
        if wanted.is_empty() || wanted.iter().any(|word| name.contains(word)) {
            group();
        }
    }
}
