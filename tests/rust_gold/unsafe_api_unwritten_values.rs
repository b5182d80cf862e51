#![allow(deprecated, invalid_value)]
use std::io::{Read, Result};
use std::{mem, slice};

pub fn words_bad<R: Read>(from: &mut R, count: u16) -> Result<Vec<u32>> {
    let count = count as usize;
    let mut words = Vec::<u32>::with_capacity(count);
    unsafe {
        let bytes = slice::from_raw_parts_mut(words.as_mut_ptr() as *mut u8, count * 4); // expect: unsafe-api
        from.read_exact(bytes)?;
        words.set_len(count);
    }
    Ok(words)
}
pub fn words_ok<R: Read>(from: &mut R, count: u16) -> Result<Vec<u32>> {
    let count = count as usize;
    let mut words = vec![0u32; count];
    from.read_exact(unsafe { slice::from_raw_parts_mut(words.as_mut_ptr() as *mut u8, count * 4) })?;
    Ok(words)
}

pub fn retyped_bad<R: Read>(from: &mut R) -> Result<Vec<u16>> {
    let mut halves = Vec::<u16>::with_capacity(8);
    unsafe {
        halves.set_len(8); // expect: unsafe-api
        from.read_exact(slice::from_raw_parts_mut(halves.as_mut_ptr() as *mut u8, 16))?;
    }
    Ok(halves)
}

pub fn table_bad(at: u8) -> usize {
    let table: [usize; 256] = unsafe { mem::uninitialized() }; // expect: unsafe-api
    table[at as usize]
}

pub fn blank_bad<T>() -> T {
    unsafe { mem::zeroed() } // expect: unsafe-api
}
pub fn blank_ok<T>() -> Option<Box<T>> {
    unsafe { mem::zeroed() }
}
