//! The table that gives each allowed name its own address on the run's loopback.
//!
//! The address that a connection arrives at therefore tells which host the run meant.

use std::net::{IpAddr, Ipv4Addr};

use hardpan_envelope::HostName;

/// All of 127.0.0.0/8 is loopback, and this is far from the addresses that programs use themselves.
const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 128, 0, 1);

/// The names that a run has looked up, each with the address that it was given.
pub type Names = Vec<(IpAddr, HostName)>;

/// The names that have an address. They get consecutive addresses, in the order of their lookups.
#[derive(Default)]
pub(crate) struct NameTable {
    names: Vec<HostName>,
}

impl NameTable {
    pub(crate) fn len(&self) -> usize {
        self.names.len()
    }

    /// Gives `name` the next free address, and returns that.
    pub(crate) fn insert(&mut self, name: HostName) -> Ipv4Addr {
        let address = nth_address(self.names.len());
        self.names.push(name);
        address
    }

    pub(crate) fn address_of(&self, name: &HostName) -> Option<Ipv4Addr> {
        let index = self.names.iter().position(|known| known == name)?;
        Some(nth_address(index))
    }

    pub(crate) fn name_at(&self, address: IpAddr) -> Option<&HostName> {
        let IpAddr::V4(address) = address else { return None };
        let index = address.to_bits().checked_sub(FIRST_ADDRESS.to_bits())?;
        self.names.get(index as usize)
    }

    pub(crate) fn to_vec(&self) -> Names {
        let numbered = self.names.iter().cloned().enumerate();
        numbered.map(|(index, name)| (nth_address(index).into(), name)).collect()
    }
}

fn nth_address(index: usize) -> Ipv4Addr {
    Ipv4Addr::from_bits(FIRST_ADDRESS.to_bits() + index as u32)
}
