//! Descriptors as typed fields of a message.
//!
//! The kernel carries descriptors beside a message's bytes, as a plain list (`SCM_RIGHTS`). So the
//! message has an [`Fd`] field for each, which says what type it has and where in the list it is.

use std::io;
use std::marker::PhantomData;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::Arc;

use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use crate::pipes::Pipe;

/// A field that stands for a descriptor, which arrives as a `T`.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct Fd<T = OwnedFd> {
    index: usize,
    arrives_as: PhantomData<T>,
}

/// A field that stands for a [`Pipe`].
#[derive(Serialize, Deserialize)]
pub(crate) struct PipeFd {
    number: RawFd,
    end: Fd,
}

/// The descriptors to send with a message.
#[derive(Default)]
pub(crate) struct OutgoingFds<'a>(Vec<BorrowedFd<'a>>);

impl<'a> OutgoingFds<'a> {
    /// Adds the descriptor of `object`, and returns the field that stands for it.
    pub(crate) fn add<T: AsFd>(&mut self, object: &'a T) -> Fd<T> {
        self.push(object.as_fd())
    }

    /// Adds the descriptor of `object` if there is one, and returns the field that stands for it.
    pub(crate) fn add_optional<T: AsFd>(&mut self, object: Option<&'a T>) -> Option<Fd<T>> {
        Some(self.add(object?))
    }

    /// Adds a descriptor of no particular type, and returns the field that stands for it.
    pub(crate) fn add_borrowed(&mut self, descriptor: BorrowedFd<'a>) -> Fd {
        self.push(descriptor)
    }

    /// Adds several descriptors, and returns the fields that stand for them.
    pub(crate) fn add_all(&mut self, descriptors: &[BorrowedFd<'a>]) -> Vec<Fd> {
        let mut fields = Vec::new();
        for &descriptor in descriptors {
            fields.push(self.push(descriptor));
        }
        fields
    }

    /// Adds a command's pipes, and returns the fields that stand for them.
    pub(crate) fn add_pipes(&mut self, pipes: &'a [Pipe]) -> Vec<PipeFd> {
        let mut fields = Vec::new();
        for pipe in pipes {
            fields.push(PipeFd { number: pipe.number, end: self.push(pipe.end.as_fd()) });
        }
        fields
    }

    fn push<T>(&mut self, descriptor: BorrowedFd<'a>) -> Fd<T> {
        let index = self.0.len();
        self.0.push(descriptor);
        Fd { index, arrives_as: PhantomData }
    }

    pub(super) fn as_slice(&self) -> &[BorrowedFd<'a>] {
        &self.0
    }
}

/// The descriptors that came with a message. Those that nobody takes are closed with this.
pub(crate) struct IncomingFds(Vec<Option<OwnedFd>>);

impl IncomingFds {
    pub(super) fn new(descriptors: Vec<OwnedFd>) -> Self {
        Self(descriptors.into_iter().map(Some).collect())
    }

    /// Takes the descriptor that `field` stands for.
    pub(crate) fn take<T: From<OwnedFd>>(&mut self, field: &Fd<T>) -> io::Result<T> {
        // The kernel delivers the message, but cuts the list short, if this process is out of descriptors.
        let descriptor = self.0.get_mut(field.index).and_then(Option::take).ok_or(Errno::MFILE)?;
        Ok(descriptor.into())
    }

    /// Takes the descriptor that `field` stands for, if the message has that field.
    pub(crate) fn take_optional<T: From<OwnedFd>>(
        &mut self,
        field: Option<&Fd<T>>,
    ) -> io::Result<Option<T>> {
        field.map(|field| self.take(field)).transpose()
    }

    /// Takes the descriptors that `fields` stand for.
    pub(crate) fn take_all(&mut self, fields: &[Fd]) -> io::Result<Vec<OwnedFd>> {
        fields.iter().map(|field| self.take(field)).collect()
    }

    /// Takes the pipes that `fields` stand for.
    pub(crate) fn take_pipes(&mut self, fields: &[PipeFd]) -> io::Result<Vec<Pipe>> {
        let mut pipes = Vec::new();
        for field in fields {
            pipes.push(Pipe { number: field.number, end: Arc::new(self.take(&field.end)?) });
        }
        Ok(pipes)
    }
}
