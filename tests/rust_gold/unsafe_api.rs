use std::cell::UnsafeCell;
use std::io::{self, Read};
use std::marker::PhantomData;
use std::num::NonZeroUsize;
use std::ptr::NonNull;

pub fn element_bad(values: &[u32], i: usize) -> u32 {
    unsafe { *values.get_unchecked(i) } // expect: unsafe-api
}
pub fn element_ok(values: &[u32], i: usize) -> u32 {
    assert!(i < values.len());
    unsafe { *values.get_unchecked(i) }
}

pub fn debug_only_bad(values: &mut Vec<u8>, i: usize) {
    debug_assert!(i < values.len());
    unsafe { *values.get_unchecked_mut(i) = 0 } // expect: unsafe-api
}
/// # Safety
/// `i` is in range.
pub unsafe fn debug_only_ok(values: &mut Vec<u8>, i: usize) {
    debug_assert!(i < values.len());
    unsafe { *values.get_unchecked_mut(i) = 0 }
}

pub fn raw_argument_bad(counter: *mut u64) {
    if !counter.is_null() {
        unsafe { *counter += 1 } // expect: unsafe-api
    }
}
pub fn raw_argument_ok(counter: &mut u64) {
    let counter: *mut u64 = counter;
    unsafe { *counter += 1 }
}

pub fn raw_parts_bad<'a>(data: *const u8, length: usize) -> &'a [u8] {
    unsafe { std::slice::from_raw_parts(data, length) } // expect: unsafe-api
}
pub(crate) fn raw_parts_ok<'a>(data: *const u8, length: usize) -> &'a [u8] {
    unsafe { std::slice::from_raw_parts(data, length) }
}

pub fn text_bad(bytes: &[u8]) -> &str {
    unsafe { std::str::from_utf8_unchecked(bytes) } // expect: unsafe-api
}
pub fn text_ok(bytes: &[u8]) -> &str {
    assert!(bytes.is_ascii());
    unsafe { std::str::from_utf8_unchecked(bytes) }
}

pub fn non_zero_bad(n: usize) -> NonZeroUsize {
    unsafe { NonZeroUsize::new_unchecked(n) } // expect: unsafe-api
}
pub fn non_zero_ok(n: usize) -> NonZeroUsize {
    unsafe { NonZeroUsize::new_unchecked(n | 1) }
}

pub fn shorten_bad(values: &mut Vec<u8>, length: usize) {
    unsafe { values.set_len(length) } // expect: unsafe-api
}
pub fn shorten_ok(values: &mut Vec<u8>, length: usize) {
    if length <= values.len() {
        unsafe { values.set_len(length) }
    }
}

unsafe fn pick_bad(values: &[u8], i: usize) -> u8 {
    unsafe { *values.as_ptr().add(i) } // expect: unsafe-api
}
pub fn through_helper_bad(values: &[u8], i: usize) -> u8 {
    unsafe { pick_bad(values, i) }
}
unsafe fn pick_ok(values: &[u8], i: usize) -> u8 {
    unsafe { *values.as_ptr().add(i) }
}
fn require(i: usize, length: usize) {
    if i >= length {
        panic!("{i} is out of range");
    }
}
pub fn through_helper_ok(values: &[u8], i: usize) -> u8 {
    require(i, values.len());
    unsafe { pick_ok(values, i) }
}

pub fn blank_bad(length: usize) -> Vec<u32> {
    let mut values = Vec::with_capacity(length);
    unsafe { values.set_len(length) }; // expect: unsafe-api
    values
}
pub fn blank_ok(length: usize) -> Vec<u32> {
    let mut values: Vec<u32> = Vec::with_capacity(length);
    unsafe {
        std::ptr::write_bytes(values.as_mut_ptr(), 0, length);
        values.set_len(length);
    }
    values
}

pub fn append_bad(buffer: &mut Vec<u8>, source: &mut impl Read, n: usize) -> io::Result<usize> {
    let start = buffer.len();
    buffer.reserve(n);
    unsafe { buffer.set_len(start + n) }; // expect: unsafe-api
    source.read(&mut buffer[start..])
}
pub fn append_ok(buffer: &mut Vec<u8>, source: &[u8]) {
    let start = buffer.len();
    buffer.reserve(source.len());
    unsafe { buffer.set_len(start + source.len()) };
    buffer[start..].copy_from_slice(source);
}

// RUSTSEC-2021-0029 (truetype): an uninitialized buffer goes to the caller's reader.
pub fn take_bytes_bad<R: Read>(tape: &mut R, count: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(count);
    unsafe { bytes.set_len(count) }; // expect: unsafe-api
    tape.read_exact(&mut bytes)?;
    Ok(bytes)
}
pub fn take_bytes_ok<R: Read>(tape: &mut R, count: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; count];
    tape.read_exact(&mut bytes)?;
    Ok(bytes)
}

// RUSTSEC-2020-0039 (simple-slab): indexing has no bounds check.
pub struct SlabBad<T> {
    items: *mut T,
    used: usize,
}
impl<T> std::ops::Index<usize> for SlabBad<T> {
    type Output = T;
    fn index(&self, slot: usize) -> &T {
        unsafe { &*self.items.offset(slot as isize) } // expect: unsafe-api
    }
}
pub struct SlabOk<T> {
    items: *mut T,
    used: usize,
}
impl<T> std::ops::Index<usize> for SlabOk<T> {
    type Output = T;
    fn index(&self, slot: usize) -> &T {
        assert!(slot < self.used, "no such slot");
        unsafe { &*self.items.offset(slot as isize) }
    }
}

// RUSTSEC-2020-0044 (atom): `Send` for contents of any type.
pub struct AtomBad<P> {
    inner: std::sync::atomic::AtomicPtr<()>,
    contents: PhantomData<P>,
}
unsafe impl<P> Send for AtomBad<P> {} // expect: unsafe-api
pub struct AtomOk<P> {
    inner: std::sync::atomic::AtomicPtr<()>,
    contents: PhantomData<P>,
}
unsafe impl<P> Send for AtomOk<P> where P: Send {}

// RUSTSEC-2020-0070 (lock_api): a mapped guard is `Send` whatever it points to.
pub struct GuardBad<'a, T: ?Sized> {
    data: *mut T,
    lifetime: PhantomData<&'a mut T>,
}
unsafe impl<'a, T: ?Sized + 'a> Send for GuardBad<'a, T> {} // expect: unsafe-api
pub struct GuardOk<'a, T: ?Sized> {
    data: *mut T,
    lifetime: PhantomData<&'a mut T>,
}
unsafe impl<'a, T: ?Sized + Send + 'a> Send for GuardOk<'a, T> {}

// RUSTSEC-2020-0111 (may_queue): a queue is `Sync` for elements of any type.
struct Node<T> {
    value: Option<T>,
    next: Option<NonNull<Node<T>>>,
}
pub struct QueueBad<T> {
    head: UnsafeCell<*mut Node<T>>,
}
unsafe impl<T> Sync for QueueBad<T> {} // expect: unsafe-api
pub trait Message: Send {}
pub struct QueueOk<T> {
    head: UnsafeCell<*mut Node<T>>,
}
unsafe impl<T: Message> Sync for QueueOk<T> {}

// RUSTSEC-2020-0122 (beef): a value that may be a shared borrow is `Send` without `Sync`.
pub enum CowBad<'a, T> {
    Borrowed(&'a T),
    Owned(Box<T>),
}
unsafe impl<T: Send> Send for CowBad<'_, T> {} // expect: unsafe-api
pub enum CowOk<'a, T> {
    Borrowed(&'a T),
    Owned(Box<T>),
}
unsafe impl<T: Send + Sync> Send for CowOk<'_, T> {}

pub struct ErasedBad<'a, T>(*const (), PhantomData<&'a T>);
unsafe impl<T: Send> Send for ErasedBad<'_, T> {} // expect: unsafe-api
pub struct ErasedOk<'a, T>(*const (), PhantomData<&'a T>);
unsafe impl<T: Sync> Send for ErasedOk<'_, T> {}

pub struct HandleBad<T>(T);
unsafe impl<T: Clone> Send for HandleBad<T> {} // expect: unsafe-api
pub struct HandleOk<T>(u32, PhantomData<T>);
unsafe impl<T> Send for HandleOk<T> {}

pub enum Kind {
    Plain,
    Marked,
}
pub fn kind_bad(byte: u8) -> Kind {
    unsafe { std::mem::transmute(byte) } // expect: unsafe-api
}
pub fn kind_ok(byte: u8) -> Kind {
    unsafe { std::mem::transmute(byte & 1) }
}

pub struct Image {
    pixels: Vec<u8>,
    width: usize,
}
impl Image {
    pub fn pixel_bad(&self, x: usize, y: usize) -> u8 {
        unsafe { *self.pixels.get_unchecked(y * self.width + x) } // expect: unsafe-api
    }
    pub fn pixel_ok(&self, x: usize, y: usize) -> u8 {
        assert!(x < self.width && y < self.pixels.len() / self.width);
        unsafe { *self.pixels.get_unchecked(y * self.width + x) }
    }
}

pub fn spare_bad(length: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    bytes.reserve(length);
    unsafe { bytes.set_len(length) }; // expect: unsafe-api
    bytes
}
pub fn spare_ok(length: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(length);
    for slot in bytes.spare_capacity_mut() {
        slot.write(0u8);
    }
    unsafe { bytes.set_len(length) };
    bytes
}
