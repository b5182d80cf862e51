use std::mem::size_of;
use std::{ptr, slice};

pub unsafe trait Plain: Copy {}

pub fn bytes_bad<T>(value: &T) -> &[u8] {
    unsafe { slice::from_raw_parts(value as *const T as *const u8, size_of::<T>()) } // expect: unsafe-api
}

pub fn bytes_ok<T: Plain>(value: &T) -> &[u8] {
    unsafe { slice::from_raw_parts(value as *const T as *const u8, size_of::<T>()) }
}

pub unsafe fn bytes_unchecked_ok<T>(value: &T) -> &[u8] {
    slice::from_raw_parts(value as *const T as *const u8, size_of::<T>())
}

pub fn parse_bad<T: Copy>(bytes: &[u8]) -> T {
    assert!(bytes.len() >= size_of::<T>());
    unsafe { ptr::read_unaligned(bytes.as_ptr().cast::<T>()) } // expect: unsafe-api
}

pub fn parse_ok<T: Plain>(bytes: &[u8]) -> T {
    assert!(bytes.len() >= size_of::<T>());
    unsafe { ptr::read_unaligned(bytes.as_ptr().cast::<T>()) }
}

pub struct Erased<T>(*mut u8, std::marker::PhantomData<T>);
impl<T: Copy> Erased<T> {
    pub fn get_ok(&self) -> T {
        unsafe { ptr::read(self.0 as *const T) }
    }
}
