//! The few instructions of classic BPF that a seccomp filter needs.
//!
//! A filter has one register. It loads a field of the kernel's `seccomp_data` there, tests it, and
//! jumps only forwards until it returns an action.

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JA, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET,
    BPF_W, sock_filter,
};

// These are offsets in `seccomp_data`.
const NUMBER_OFFSET: u32 = 0;
const ARCHITECTURE_OFFSET: u32 = 4;
const ARGUMENTS_OFFSET: u32 = 16;

/// A test of the register.
#[derive(Clone, Copy)]
pub(super) enum Test {
    Equals(u32),
    Differs(u32),
    AtLeast(u32),
    HasAnyBitOf(u32),
}

pub(super) fn load_number() -> sock_filter {
    statement(BPF_LD | BPF_W | BPF_ABS, NUMBER_OFFSET)
}

pub(super) fn load_architecture() -> sock_filter {
    statement(BPF_LD | BPF_W | BPF_ABS, ARCHITECTURE_OFFSET)
}

/// Loads the low 32 bits of an argument, which come first on a little-endian machine.
pub(super) fn load_argument(index: u32) -> sock_filter {
    statement(BPF_LD | BPF_W | BPF_ABS, ARGUMENTS_OFFSET + 8 * index)
}

/// Clears the register's bits that are not in `mask`.
pub(super) fn keep_bits(mask: u32) -> sock_filter {
    statement(BPF_ALU | BPF_AND | BPF_K, mask)
}

/// Ends the filter with one of the `SECCOMP_RET_*` actions.
pub(super) fn finish(action: u32) -> sock_filter {
    statement(BPF_RET | BPF_K, action)
}

/// Skips the next `count` instructions. A skip that depends on a test reaches only 255.
pub(super) fn skip(count: usize) -> sock_filter {
    let count = u32::try_from(count).expect("a filter has at most 4,096 instructions");
    statement(BPF_JMP | BPF_JA, count)
}

/// Skips the next `count` instructions if the test holds.
pub(super) fn skip_if(test: Test, count: usize) -> sock_filter {
    jump(test, count, 0)
}

/// Skips the next `count` instructions unless the test holds.
pub(super) fn skip_unless(test: Test, count: usize) -> sock_filter {
    jump(test, 0, count)
}

fn jump(test: Test, if_true: usize, if_false: usize) -> sock_filter {
    let (operation, operand) = match test {
        Test::Equals(value) => (BPF_JEQ, value),
        // BPF has no instruction for this one.
        Test::Differs(value) => return jump(Test::Equals(value), if_false, if_true),
        Test::AtLeast(value) => (BPF_JGE, value),
        Test::HasAnyBitOf(bits) => (BPF_JSET, bits),
    };
    let distance = |count| u8::try_from(count).expect("a rule has only a few instructions");
    sock_filter {
        code: (BPF_JMP | operation | BPF_K) as u16,
        jt: distance(if_true),
        jf: distance(if_false),
        k: operand,
    }
}

fn statement(code: u32, operand: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k: operand }
}

/// Runs a filter on one call as the kernel would, and returns its action.
#[cfg(test)]
pub(super) fn evaluate(
    filter: &[sock_filter],
    architecture: u32,
    number: u32,
    arguments: [u32; 6],
) -> u32 {
    const LOAD: u32 = BPF_LD | BPF_W | BPF_ABS;
    const AND: u32 = BPF_ALU | BPF_AND;
    const SKIP: u32 = BPF_JMP | BPF_JA;
    const IF_EQUAL: u32 = BPF_JMP | BPF_JEQ;
    const IF_AT_LEAST: u32 = BPF_JMP | BPF_JGE;
    const IF_ANY_BIT: u32 = BPF_JMP | BPF_JSET;

    let mut next = 0;
    let mut register = 0;
    loop {
        let sock_filter { code, jt, jf, k } = filter[next];
        let distance = |holds: bool| usize::from(if holds { jt } else { jf });
        next += 1;
        match u32::from(code) {
            BPF_RET => return k,
            LOAD if k == NUMBER_OFFSET => register = number,
            LOAD if k == ARCHITECTURE_OFFSET => register = architecture,
            LOAD => register = arguments[(k - ARGUMENTS_OFFSET) as usize / 8],
            AND => register &= k,
            SKIP => next += k as usize,
            IF_EQUAL => next += distance(register == k),
            IF_AT_LEAST => next += distance(register >= k),
            IF_ANY_BIT => next += distance(register & k != 0),
            other => panic!("unknown instruction {other:#x}"),
        }
    }
}
