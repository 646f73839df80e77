//! The two rtnetlink requests that set up the loopback interface. rtnetlink(7) has their layouts.

use std::io;
use std::net::IpAddr;
use std::os::fd::OwnedFd;

use rustix::net::netlink::SocketAddrNetlink;
use rustix::net::{AddressFamily, SendFlags, SocketFlags, SocketType, sendto, socket_with};

/// `lo` has this index in every network namespace.
const LOOPBACK_INDEX: u32 = 1;
/// The size of `struct nlmsghdr`.
const MESSAGE_HEADER_SIZE: usize = 16;
/// The size of `struct rtattr`.
const ATTRIBUTE_HEADER_SIZE: usize = 4;

/// A socket for these requests, in this process's network namespace.
pub(crate) fn open() -> io::Result<OwnedFd> {
    // The default protocol is NETLINK_ROUTE.
    Ok(socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, None)?)
}

/// Gives `lo` one more address, as `ip address add ADDRESS dev lo` would.
pub(crate) fn add_loopback_address(socket: &OwnedFd, address: IpAddr) -> io::Result<()> {
    let (family, octets) = match address {
        IpAddr::V4(address) => (libc::AF_INET, address.octets().to_vec()),
        IpAddr::V6(address) => (libc::AF_INET6, address.octets().to_vec()),
    };
    let prefix_length = 8 * octets.len() as u8;
    // Without this flag, an IPv6 address starts out tentative, and cannot be bound yet.
    let flags = libc::IFA_F_NODAD as u8;

    // This is a `struct ifaddrmsg`.
    let mut payload = vec![family as u8, prefix_length, flags, libc::RT_SCOPE_UNIVERSE];
    payload.extend(LOOPBACK_INDEX.to_ne_bytes());
    add_attribute(&mut payload, libc::IFA_LOCAL, &octets);
    request(socket, libc::RTM_NEWADDR, &payload)
}

/// Makes every IPv4 address a local one, as `ip route add local 0.0.0.0/0 dev lo` would.
pub(crate) fn route_all_to_loopback(socket: &OwnedFd) -> io::Result<()> {
    // This is a `struct rtmsg`. A destination of length 0 matches every address.
    let mut payload = vec![
        libc::AF_INET as u8,
        0, // The destination's prefix length.
        0, // The source's prefix length.
        0, // The type of service.
        libc::RT_TABLE_LOCAL,
        libc::RTPROT_BOOT,
        libc::RT_SCOPE_HOST,
        libc::RTN_LOCAL,
    ];
    let flags = 0u32;
    payload.extend(flags.to_ne_bytes());
    add_attribute(&mut payload, libc::RTA_OIF, &LOOPBACK_INDEX.to_ne_bytes());
    request(socket, libc::RTM_NEWROUTE, &payload)
}

/// Appends a `struct rtattr`. Each value here is a multiple of four bytes long, and needs no padding.
fn add_attribute(payload: &mut Vec<u8>, kind: u16, value: &[u8]) {
    let length = (ATTRIBUTE_HEADER_SIZE + value.len()) as u16;
    payload.extend(length.to_ne_bytes());
    payload.extend(kind.to_ne_bytes());
    payload.extend(value);
}

/// Sends one request to the kernel, and waits for its answer.
fn request(socket: &OwnedFd, kind: u16, payload: &[u8]) -> io::Result<()> {
    let length = (MESSAGE_HEADER_SIZE + payload.len()) as u32;
    let flags = libc::NLM_F_REQUEST | libc::NLM_F_ACK | libc::NLM_F_CREATE | libc::NLM_F_REPLACE;
    let mut message = Vec::new();
    message.extend(length.to_ne_bytes());
    message.extend(kind.to_ne_bytes());
    message.extend((flags as u16).to_ne_bytes());
    // A socket with a single request needs no sequence number or port id.
    message.resize(MESSAGE_HEADER_SIZE, 0);
    message.extend(payload);

    // If the kernel is named as the destination, it goes by the sender's rights alone. Otherwise it also
    // wants them of whoever made the socket, and pid 1 has none once the sandbox is up.
    let kernel = SocketAddrNetlink::new(0, 0);
    sendto(socket, &message, SendFlags::empty(), &kernel)?;

    // The acknowledgement has a negated errno after its header. The rest of it is cut off.
    let mut answer = [0; MESSAGE_HEADER_SIZE + size_of::<i32>()];
    rustix::io::read(socket, &mut answer)?;
    match i32::from_ne_bytes(*answer.last_chunk().expect("the answer ends in an errno")) {
        0 => Ok(()),
        negated => Err(io::Error::from_raw_os_error(-negated)),
    }
}
