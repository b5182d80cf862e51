// The method that lowers the length is known by what it does.
use std::{mem, ptr};

pub struct Pile<T> { first: *mut T, count: usize }
impl<T> Pile<T> {
    fn items(&mut self) -> &mut [T] { unsafe { std::slice::from_raw_parts_mut(self.first, self.count) } }
    unsafe fn recount(&mut self, count: usize) { self.count = count }
}
impl<T> Drop for Pile<T> {
    fn drop(&mut self) { unsafe { ptr::drop_in_place(self.items()) } }
}
fn empty<T>() -> Pile<T> { Pile { first: ptr::NonNull::dangling().as_ptr(), count: 0 } }

pub fn discard<T>(pile: &mut Pile<T>) {
    let mut taken = mem::replace(pile, empty());
    let items: *mut [T] = taken.items();
    unsafe {
        taken.recount(0);
        ptr::drop_in_place(items);
    }
}

pub fn discard_bad<T>(pile: &mut Pile<T>) {
    let mut taken = mem::replace(pile, empty());
    unsafe {
        ptr::drop_in_place(taken.items()); // expect: panic-safety
        taken.recount(0);
    }
}
