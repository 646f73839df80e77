//! Passing a reading's hosts and published ports on to a run's network.

use hardpan_egress::Egress;
use hardpan_envelope::{Envelope, Network, Origin, Scope};

use super::reading::Reading;
use crate::workspace::Workspace;

/// Tightens the network of a run that began under `started`.
pub(super) fn tighten(
    workspace: &Workspace,
    started: &Envelope,
    reading: &Reading,
    egress: &Egress,
) {
    let for_now = reading.for_now.network();
    egress.tighten(&reading.lasting.network(), &for_now);

    // What an untrusted file adds must not make up for a grant that the user removes from another.
    if workspace.untrusted_in(&reading.lasting).is_some() {
        let trusted = with_workspace_grants_of(started, &reading.lasting);
        egress.tighten(&trusted, &for_now);
    }
}

/// The network of `now`, if the workspace's file granted what it did in `started`.
fn with_workspace_grants_of(started: &Envelope, now: &Envelope) -> Network {
    let before = started.network();
    let host_origins = before.allow.iter().map(|rule| &rule.origin);
    let origins: Vec<_> =
        host_origins.chain(before.publish.iter().map(|(_, origin)| origin)).collect();
    let counts = |origin: &Origin| match origin.scope() {
        Scope::Workspace => false,
        // A profile that is new may have been named by the workspace's file.
        Scope::Profile => origins.iter().any(|known| is_same_file(known, origin)),
        _ => true,
    };
    let was_trusted = |origin: &Origin| origin.scope() == Scope::Workspace;

    let mut network = now.network();
    network.allow.retain(|rule| counts(&rule.origin));
    network.allow.extend(before.allow.iter().filter(|rule| was_trusted(&rule.origin)).cloned());
    network.secrets.retain(|secret| counts(&secret.origin));
    network
        .secrets
        .extend(before.secrets.iter().filter(|secret| was_trusted(&secret.origin)).cloned());
    network.publish.retain(|(_, origin)| counts(origin));
    network
        .publish
        .extend(before.publish.iter().filter(|(_, origin)| was_trusted(origin)).cloned());
    network
}

fn is_same_file(one: &Origin, other: &Origin) -> bool {
    match (one, other) {
        (Origin::File(one), Origin::File(other)) => one.file == other.file,
        _ => false,
    }
}
