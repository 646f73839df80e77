//! `[network]`: the hosts that may be reached.
//!
//! A connection is judged twice: by the name that the run asked for ([`Network::verdict`]), and then
//! by each address that the name resolves to ([`Network::admits`]). On a host that has [`Bounds`], each
//! request is judged too.

mod addresses;
mod bounds;
mod host_name;
mod host_rule;
mod request_path;
mod request_rules;
mod verdict;

pub use self::bounds::Bounds;
pub use self::host_name::HostName;
pub use self::host_rule::HostRule;
pub use self::request_path::RequestPath;
pub use self::verdict::Network;
