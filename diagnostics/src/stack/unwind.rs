//! Walking a copy of an x86-64 stack by the program's unwind tables.
//!
//! The tables say, for each instruction, where the caller's frame starts: at an offset from either
//! the stack pointer or the frame pointer. The kernel does not show a waiting thread's frame
//! pointer. It becomes known at the first function that saved it, but a function that needs it may
//! come sooner, and then it has to be found in the stack.
//!
//! Return addresses of earlier calls lie about in a frame's unused slots, and a walk from one of
//! them can look complete and name a function that is not running. So a slot is taken for the
//! frame's end only if the function's prologue puts the end there, or if the return address in it
//! follows a call to this very function; and then only if the walk from it reaches the outermost
//! frame. Otherwise the walk stops, since a missing frame is better than a wrong one.

use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::slice;

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, NativeEndian, RegisterRule, UnwindContext,
    UnwindSection, X86_64,
};

use super::{Addresses, MOST_FRAMES};

const WORD: usize = 8;

/// How far above its prologue's size the end of a frame is looked for.
const SEARCHED_BYTES: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Registers {
    pub(super) pc: usize,
    pub(super) sp: usize,
    pub(super) fp: Option<usize>,
}

pub(super) struct StackCopy<'a> {
    /// The address that the first byte had.
    pub(super) start: usize,
    pub(super) bytes: &'a [u8],
    /// Whether it reaches the outermost frame.
    pub(super) is_whole: bool,
}

impl StackCopy<'_> {
    fn word(&self, address: usize) -> Option<usize> {
        let bytes = self.bytes.get(address.checked_sub(self.start)?..)?;
        bytes.first_chunk().copied().map(usize::from_ne_bytes)
    }
}

/// What the tables say about one instruction. Offsets are from the caller's stack pointer.
#[derive(Clone, Copy)]
struct Rule {
    function: usize,
    /// Whether the caller's stack pointer is counted from the frame pointer, and at what distance.
    uses_fp: bool,
    frame_size: isize,
    saved_fp: Option<isize>,
    /// The bytes that the return address and the saved registers take.
    saved_bytes: usize,
    is_outermost: bool,
}

/// Why a walk stopped.
enum End {
    /// At the outermost frame, or at the end of a partial copy.
    Complete,
    NeedsFp(Registers, Rule),
    Lost,
}

#[derive(Default)]
pub(super) struct Unwinder {
    rules: HashMap<usize, Option<Rule>>,
}

impl Unwinder {
    pub(super) fn walk(&mut self, start: Registers, stack: &StackCopy, memory: &File) -> Addresses {
        // Every other address is that of the instruction after a call. This makes the first alike.
        let pc = start.pc + 1;
        let mut addresses = vec![pc];
        if let End::NeedsFp(at, rule) = self.follow(Registers { pc, ..start }, stack, &mut addresses)
        {
            let (known, expected) = (addresses.len(), at.sp + fp_offset(&rule, memory));
            for fp in (expected..expected + SEARCHED_BYTES).step_by(WORD) {
                let Some(return_address) = stack.word(fp + WORD) else {
                    break;
                };
                // A frame of one word is made by a `push`, which `fp_offset` does not see.
                if fp <= expected + WORD || callee(return_address, memory) == Some(rule.function) {
                    let at = Registers { fp: Some(fp), ..at };
                    if matches!(self.follow(at, stack, &mut addresses), End::Complete) {
                        break;
                    }
                    addresses.truncate(known);
                }
            }
        }
        addresses.into()
    }

    /// Adds the return addresses of the frame `at` and of its callers.
    fn follow(&mut self, mut at: Registers, stack: &StackCopy, found: &mut Vec<usize>) -> End {
        let mut rule = self.rule(at.pc);
        while found.len() < MOST_FRAMES {
            let Some(current) = rule else {
                return End::Lost;
            };
            if current.is_outermost {
                break;
            }
            let base = match (current.uses_fp, at.fp) {
                (false, _) => at.sp,
                (true, Some(fp)) => fp,
                (true, None) => return End::NeedsFp(at, current),
            };
            let sp = base.wrapping_add_signed(current.frame_size);
            if sp <= at.sp {
                return End::Lost;
            }
            let Some(pc) = stack.word(sp - WORD) else {
                return if stack.is_whole {
                    End::Lost
                } else {
                    End::Complete
                };
            };
            let saved_fp = |offset| stack.word(sp.wrapping_add_signed(offset));
            let fp = current.saved_fp.map_or(at.fp, saved_fp);
            (at, rule) = (Registers { pc, sp, fp }, self.rule(pc));
            found.extend(rule.map(|_| pc));
        }
        End::Complete
    }

    fn rule(&mut self, return_address: usize) -> Option<Rule> {
        let call = return_address.checked_sub(1)?;
        *self.rules.entry(call).or_insert_with(|| find_rule(call))
    }
}

/// How far above the stack pointer the prologue of a function leaves its frame pointer.
fn fp_offset(rule: &Rule, memory: &File) -> usize {
    let code: [u8; 64] = read(memory, rule.function).unwrap_or([0; 64]);
    // `sub rsp, N`, with an N of one byte or of four.
    let locals = code.windows(7).find_map(|code| match *code {
        [0x48, 0x83, 0xec, size, ..] => Some(usize::from(size)),
        [0x48, 0x81, 0xec, a, b, c, d] => Some(u32::from_le_bytes([a, b, c, d]) as usize),
        _ => None,
    });
    locals.unwrap_or(0) + rule.saved_bytes.saturating_sub(2 * WORD)
}

/// The target of the call before `return_address`, if that is direct or through the offset table.
fn callee(return_address: usize, memory: &File) -> Option<usize> {
    let [first, second, distance @ ..]: [u8; 6] = read(memory, return_address.checked_sub(6)?)?;
    let target = return_address.wrapping_add_signed(i32::from_le_bytes(distance) as isize);
    match (first, second) {
        (0xff, 0x15) => read(memory, target).map(usize::from_ne_bytes),
        (_, 0xe8) => Some(target),
        _ => None,
    }
}

fn read<const N: usize>(memory: &File, address: usize) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    let read = memory.read_exact_at(&mut bytes, address as u64);
    read.ok().map(|()| bytes)
}

/// Looks up `address` in the tables of the program or library that it is in.
fn find_rule(address: usize) -> Option<Rule> {
    type Search = (usize, Option<Rule>);

    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, data: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and `data` is the `Search` below.
        let (info, (address, rule)) = unsafe { (&*info, &mut *data.cast::<Search>()) };
        if info.dlpi_phdr.is_null() {
            return 0;
        }
        // SAFETY: the description gives the place and the number of the program headers.
        let headers = unsafe { slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
        let segments = |kind| {
            let of_kind = headers.iter().filter(move |header| header.p_type == kind);
            of_kind.map(|header| {
                let start = info.dlpi_addr.wrapping_add(header.p_vaddr) as usize;
                start..start + header.p_memsz as usize
            })
        };
        let segment_at = |address| segments(libc::PT_LOAD).find(|it| it.contains(&address));
        if segment_at(*address).is_none() {
            return 0;
        }
        let loaded_from = |start: usize| {
            let length = segment_at(start)?.end - start;
            // SAFETY: these bytes are in a loaded segment that holds unwind tables, so they are
            // readable and constant. The loader unloads nothing during this callback.
            Some(unsafe { slice::from_raw_parts(start as *const u8, length) })
        };
        let index = segments(libc::PT_GNU_EH_FRAME).next();
        *rule = index.and_then(|index| read_rule(*address, index.start, loaded_from));
        1
    }

    let mut search: Search = (address, None);
    // SAFETY: `visit` takes `data` for a `Search`, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}

fn read_rule<'a>(
    address: usize,
    index_at: usize,
    loaded_from: impl Fn(usize) -> Option<&'a [u8]>,
) -> Option<Rule> {
    let bases = BaseAddresses::default().set_eh_frame_hdr(index_at as u64);
    let index = EhFrameHdr::new(loaded_from(index_at)?, NativeEndian);
    let index = index.parse(&bases, WORD as u8).ok()?;
    let tables_at = index.eh_frame_ptr().direct().ok()?;
    let tables = EhFrame::new(loaded_from(tables_at as usize)?, NativeEndian);
    let bases = bases.set_eh_frame(tables_at);
    let function = (index.table()?)
        .fde_for_address(&tables, &bases, address as u64, EhFrame::cie_from_offset)
        .ok()?;
    let mut context = UnwindContext::new();
    let row = function.unwind_info_for_address(&tables, &bases, &mut context, address as u64);
    let row = row.ok()?;

    let (uses_fp, frame_size) = match *row.cfa() {
        CfaRule::RegisterAndOffset { register, offset } if register == X86_64::RSP => (false, offset),
        CfaRule::RegisterAndOffset { register, offset } if register == X86_64::RBP => (true, offset),
        _ => return None,
    };
    let saved = || {
        row.registers().filter_map(|(register, rule)| match rule {
            RegisterRule::Offset(offset) => Some((*register, *offset as isize)),
            _ => None,
        })
    };
    let offset_of = |wanted| saved().find_map(|(it, offset)| (it == wanted).then_some(offset));
    Some(Rule {
        function: function.initial_address() as usize,
        uses_fp,
        frame_size: frame_size as isize,
        saved_fp: offset_of(X86_64::RBP),
        saved_bytes: saved().map(|(_, at)| at.unsigned_abs()).max().unwrap_or(0),
        is_outermost: offset_of(X86_64::RA).is_none(),
    })
}
