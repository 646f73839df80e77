//! How near to this machine an address is.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// The classes of address that rules tell apart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Class {
    /// This machine or its link, where services trust their callers. Also what is no host at all.
    Local,
    /// An organisation's own network.
    Private,
    /// The internet.
    Public,
}

pub(super) fn class_of(address: IpAddr) -> Class {
    match address.to_canonical() {
        IpAddr::V4(address) => class_of_v4(address),
        IpAddr::V6(address) => class_of_v6(address),
    }
}

fn class_of_v4(address: Ipv4Addr) -> Class {
    match address.octets() {
        // "This network", loopback, multicast and above, link-local, and the IETF's assignments.
        [0 | 127 | 224.., ..] | [169, 254, ..] | [192, 0, 0, _] => Class::Local,
        // Two clouds keep their metadata services outside the link-local range.
        [100, 100, 100, 200] | [168, 63, 129, 16] => Class::Local,
        // RFC 1918.
        [10, ..] | [172, 16..=31, ..] | [192, 168, ..] => Class::Private,
        // Carrier-grade NAT, and the range for benchmarks.
        [100, 64..=127, ..] | [198, 18..=19, ..] => Class::Private,
        _ => Class::Public,
    }
}

fn class_of_v6(address: Ipv6Addr) -> Class {
    match address.segments() {
        // NAT64 and 6to4 lead to the IPv4 address that they embed.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            class_of_v4(Ipv4Addr::from((u32::from(high) << 16) | u32::from(low)))
        }
        // Two more metadata services.
        [0xfd00, 0xec2, ..] | [0xfd20, 0xce, ..] => Class::Local,
        // Unique local and site-local addresses.
        [0xfc00..=0xfdff | 0xfec0..=0xfeff, ..] => Class::Private,
        // A network's own NAT64, and Teredo.
        [0x64, 0xff9b, 1, ..] | [0x2001, 0, ..] => Class::Private,
        // Only this range is global unicast.
        [0x2000..=0x3fff, ..] => Class::Public,
        _ => Class::Local,
    }
}
