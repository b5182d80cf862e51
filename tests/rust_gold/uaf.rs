use std::alloc::{alloc, dealloc, Layout};
use std::ffi::{CStr, CString};

fn dropped_box_bad() -> i32 {
    let boxed = Box::new(7);
    let raw: *const i32 = &*boxed;
    drop(boxed);
    unsafe { *raw } // expect: uaf
}
fn dropped_box_ok() -> i32 {
    let boxed = Box::new(7);
    let raw: *const i32 = &*boxed;
    let value = unsafe { *raw };
    drop(boxed);
    value
}

fn temporary_bad(name: &str) -> usize {
    let raw = CString::new(name).unwrap().as_ptr();
    unsafe { CStr::from_ptr(raw) }.to_bytes().len() // expect: uaf
}
fn temporary_ok(name: &str) -> usize {
    let owned = CString::new(name).unwrap();
    unsafe { CStr::from_ptr(owned.as_ptr()) }.to_bytes().len()
}

fn inner_scope_bad() -> u8 {
    let raw;
    {
        let bytes = vec![1u8, 2, 3];
        raw = bytes.as_ptr();
    }
    unsafe { raw.read() } // expect: uaf
}
fn inner_scope_ok() -> u8 {
    let raw;
    let bytes = vec![1u8, 2, 3];
    {
        raw = bytes.as_ptr();
    }
    unsafe { raw.read() }
}

fn grown_bad() -> i32 {
    let mut values = vec![1, 2];
    let first = values.as_ptr();
    values.push(3);
    unsafe { *first } // expect: uaf
}
fn grown_ok() -> i32 {
    let mut values = Vec::with_capacity(4);
    values.push(1);
    let first = values.as_ptr();
    values.push(3);
    unsafe { *first }
}

fn local_bad(flag: bool) -> u64 {
    let fallback = 0;
    let mut raw: *const u64 = &fallback;
    if flag {
        let inner = 5;
        raw = &inner;
    }
    unsafe { *raw } // expect: uaf
}
fn local_ok(flag: bool) -> u64 {
    let (fallback, inner) = (0, 5);
    let mut raw: *const u64 = &fallback;
    if flag {
        raw = &inner;
    }
    unsafe { *raw }
}

fn deallocated_bad() {
    let layout = Layout::new::<u32>();
    unsafe {
        let raw = alloc(layout) as *mut u32;
        dealloc(raw as *mut u8, layout);
        *raw = 1; // expect: uaf
    }
}
fn deallocated_ok() {
    let layout = Layout::new::<u32>();
    unsafe {
        let raw = alloc(layout) as *mut u32;
        *raw = 1;
        dealloc(raw as *mut u8, layout);
    }
}

pub struct Node {
    next: *mut Node,
    value: u32,
}
unsafe fn unlink_bad(node: *mut Node) -> *mut Node {
    drop(Box::from_raw(node));
    (*node).next // expect: uaf
}
unsafe fn unlink_ok(mut node: *mut Node) {
    while !node.is_null() {
        let next = (*node).next;
        drop(Box::from_raw(node));
        node = next;
    }
}

pub fn reowned_bad(text: &str) -> Vec<u8> {
    let mut owned = text.to_string();
    unsafe { Vec::from_raw_parts(owned.as_mut_ptr(), owned.len(), owned.capacity()) }
} // expect: uaf
pub fn reowned_ok(text: &str) -> Vec<u8> {
    let mut owned = std::mem::ManuallyDrop::new(text.to_string());
    unsafe { Vec::from_raw_parts(owned.as_mut_ptr(), owned.len(), owned.capacity()) }
}

pub fn returned_bad() -> *const u8 {
    let name = String::from("fold");
    name.as_ptr()
} // expect: uaf
pub fn returned_ok() -> *const u8 {
    let name = String::from("fold");
    let raw = name.as_ptr();
    std::mem::forget(name);
    raw
}

extern "C" {
    fn puts(text: *const std::ffi::c_char) -> i32;
}
fn foreign_bad() {
    let text = CString::new("fold").unwrap().as_ptr();
    unsafe { puts(text) }; // expect: uaf
}
fn foreign_ok() {
    unsafe { puts(CString::new("fold").unwrap().as_ptr()) };
}

pub fn extended_bad() -> i32 {
    let mut items = vec![1];
    let first = items.as_ptr();
    items.extend_from_slice(&[2; 100]);
    unsafe { *first } // expect: uaf
}
pub fn extended_ok() -> i32 {
    let mut items = Vec::with_capacity(101);
    items.push(1);
    let first = items.as_ptr();
    items.extend_from_slice(&[2; 100]);
    unsafe { *first }
}
