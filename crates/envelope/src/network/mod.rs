//! `[network]`: the hosts that may be reached.
//!
//! A connection is judged twice: by the name that the run asked for ([`Network::verdict`]), and then
//! by each address that the name resolves to ([`Network::admits`]).

mod addresses;
mod host_name;
mod host_rule;
mod verdict;

pub use self::host_name::HostName;
pub use self::host_rule::HostRule;
pub use self::verdict::Network;
