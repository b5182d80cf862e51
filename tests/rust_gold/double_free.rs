use std::alloc::{alloc, dealloc, Layout};
use std::mem::{self, ManuallyDrop};
use std::ptr;

fn twice_from_raw_bad() {
    let raw = Box::into_raw(Box::new(1));
    unsafe {
        drop(Box::from_raw(raw));
        drop(Box::from_raw(raw)); // expect: double-free
    }
}
fn twice_from_raw_ok() {
    let raw = Box::into_raw(Box::new(1));
    unsafe {
        let raw = Box::into_raw(Box::from_raw(raw));
        drop(Box::from_raw(raw));
    }
}

fn read_copy_bad() -> usize {
    let name = String::from("fold");
    let copy = unsafe { ptr::read(&name) };
    copy.len()
} // expect: double-free
fn read_copy_ok() -> usize {
    let name = String::from("fold");
    let copy = unsafe { ptr::read(&name) };
    mem::forget(name);
    copy.len()
}

fn shared_buffer_bad(mut bytes: Vec<u8>) {
    let other = unsafe { Vec::from_raw_parts(bytes.as_mut_ptr(), bytes.len(), bytes.capacity()) };
    drop(other);
} // expect: double-free
fn shared_buffer_ok(bytes: Vec<u8>) {
    let mut bytes = ManuallyDrop::new(bytes);
    let other = unsafe { Vec::from_raw_parts(bytes.as_mut_ptr(), bytes.len(), bytes.capacity()) };
    drop(other);
}

fn in_place_bad<T>(mut value: T) {
    unsafe { ptr::drop_in_place(&mut value) };
} // expect: double-free
fn in_place_ok<T>(value: T) {
    let mut value = ManuallyDrop::new(value);
    unsafe { ptr::drop_in_place(&mut *value) };
}

fn manual_bad(failed: bool) {
    let mut names = ManuallyDrop::new(vec![1, 2]);
    if failed {
        unsafe { ManuallyDrop::drop(&mut names) };
    }
    unsafe { ManuallyDrop::drop(&mut names) }; // expect: double-free
}
fn manual_ok(failed: bool) {
    let mut names = ManuallyDrop::new(vec![1, 2]);
    if failed {
        unsafe { ManuallyDrop::drop(&mut names) };
        return;
    }
    unsafe { ManuallyDrop::drop(&mut names) };
}

fn deallocated_bad(is_early: bool) {
    let layout = Layout::new::<u64>();
    unsafe {
        let raw = alloc(layout);
        if is_early {
            dealloc(raw, layout);
        }
        dealloc(raw, layout); // expect: double-free
    }
}
fn deallocated_ok(is_early: bool) {
    let layout = Layout::new::<u64>();
    unsafe {
        let raw = alloc(layout);
        if is_early {
            dealloc(raw, layout);
        }
        if !is_early {
            dealloc(raw, layout);
        }
    }
}

struct OwnerBad(*mut u32);
impl Drop for OwnerBad {
    fn drop(&mut self) {
        drop(unsafe { Box::from_raw(self.0) }); // expect: double-free
    }
}
fn two_owners_bad() {
    let first = OwnerBad(Box::into_raw(Box::new(1)));
    let _second = OwnerBad(first.0);
}
struct OwnerOk(*mut u32);
impl Drop for OwnerOk {
    fn drop(&mut self) {
        drop(unsafe { Box::from_raw(self.0) });
    }
}
fn two_owners_ok() {
    let first = OwnerOk(Box::into_raw(Box::new(1)));
    let _second = OwnerOk(Box::into_raw(Box::new(unsafe { *first.0 })));
}

fn unwinding_bad(mut bytes: Vec<u8>, inspect: impl Fn(usize)) -> Vec<u8> {
    let other = unsafe { Vec::from_raw_parts(bytes.as_mut_ptr(), bytes.len(), bytes.capacity()) };
    inspect(other.len());
    mem::forget(bytes);
    other
} // expect: double-free
fn unwinding_ok(mut bytes: Vec<u8>, inspect: impl Fn(usize)) -> Vec<u8> {
    let other = unsafe { Vec::from_raw_parts(bytes.as_mut_ptr(), bytes.len(), bytes.capacity()) };
    mem::forget(bytes);
    inspect(other.len());
    other
}

fn counted_bad() {
    let raw = std::rc::Rc::into_raw(std::rc::Rc::new(1));
    drop(unsafe { std::rc::Rc::from_raw(raw) });
    drop(unsafe { std::rc::Rc::from_raw(raw) }); // expect: double-free
}
fn counted_ok() {
    let raw = std::rc::Rc::into_raw(std::rc::Rc::new(1));
    unsafe { std::rc::Rc::increment_strong_count(raw) };
    drop(unsafe { std::rc::Rc::from_raw(raw) });
    drop(unsafe { std::rc::Rc::from_raw(raw) });
}
