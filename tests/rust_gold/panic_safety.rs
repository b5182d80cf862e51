use std::mem::{self, ManuallyDrop};
use std::ptr;

// RUSTSEC-2021-0049 (through): the mapping function runs while the value has two owners.
pub fn through_bad<T>(slot: &mut T, change: impl FnOnce(T) -> T) {
    unsafe {
        let old = ptr::read(slot);
        let new = change(old); // expect: panic-safety
        ptr::write(slot, new);
    }
}
struct AbortOnUnwind;
impl Drop for AbortOnUnwind {
    fn drop(&mut self) {
        std::process::abort();
    }
}
pub fn through_ok<T>(slot: &mut T, change: impl FnOnce(T) -> T) {
    let bomb = AbortOnUnwind;
    unsafe {
        let old = ptr::read(slot);
        let new = change(old);
        ptr::write(slot, new);
    }
    mem::forget(bomb);
}

// RUSTSEC-2018-0003 (smallvec): the iterator runs while the tail is in two places.
pub fn insert_many_bad<T>(v: &mut Vec<T>, at: usize, items: impl ExactSizeIterator<Item = T>) {
    let (length, count) = (v.len(), items.len());
    assert!(at <= length);
    v.reserve(count);
    unsafe {
        let gap = v.as_mut_ptr().add(at);
        ptr::copy(gap, gap.add(count), length - at);
        for (i, item) in items.take(count).enumerate() { // expect: panic-safety
            ptr::write(gap.add(i), item);
        }
        v.set_len(length + count);
    }
}
pub fn insert_many_ok<T>(v: &mut Vec<T>, at: usize, items: impl ExactSizeIterator<Item = T>) {
    let (length, count) = (v.len(), items.len());
    assert!(at <= length);
    v.reserve(count);
    unsafe {
        let gap = v.as_mut_ptr().add(at);
        ptr::copy(gap, gap.add(count), length - at);
        v.set_len(at);
        for (i, item) in items.take(count).enumerate() {
            ptr::write(gap.add(i), item);
        }
        v.set_len(length + count);
    }
}

// RUSTSEC-2021-0018 (qwutils): `clone` runs while the tail is in two places.
pub fn insert_clone_bad<T: Clone>(v: &mut Vec<T>, item: &T) {
    let length = v.len();
    v.reserve(1);
    unsafe {
        let first = v.as_mut_ptr();
        ptr::copy(first, first.add(1), length);
        first.write(item.clone()); // expect: panic-safety
        v.set_len(length + 1);
    }
}
pub fn insert_clone_ok<T: Clone>(v: &mut Vec<T>, item: &T) {
    let length = v.len();
    v.reserve(1);
    unsafe {
        v.set_len(0);
        let first = v.as_mut_ptr();
        ptr::copy(first, first.add(1), length);
        first.write(item.clone());
        v.set_len(length + 1);
    }
}

// RUSTSEC-2021-0005 (glsl-layout): the array still owns what the function was given.
pub fn map_pair_bad<T, U>(pair: [T; 2], mut f: impl FnMut(T) -> U) -> [U; 2] {
    let first = f(unsafe { ptr::read(&pair[0]) }); // expect: panic-safety
    let second = unsafe { ptr::read(&pair[1]) };
    mem::forget(pair);
    [first, f(second)]
}
pub fn map_pair_ok<T, U>(pair: [T; 2], mut f: impl FnMut(T) -> U) -> [U; 2] {
    let pair = ManuallyDrop::new(pair);
    let first = f(unsafe { ptr::read(&pair[0]) });
    [first, f(unsafe { ptr::read(&pair[1]) })]
}

// RUSTSEC-2021-0030 (scratchpad): elements are moved out before the vector forgets them.
pub fn move_elements_bad<T>(mut v: Vec<T>, mut take: impl FnMut(T)) {
    for i in 0..v.len() {
        take(unsafe { ptr::read(v.as_ptr().add(i)) }); // expect: panic-safety
    }
    unsafe { v.set_len(0) };
}
pub fn move_elements_ok<T>(mut v: Vec<T>, mut take: impl FnMut(T)) {
    let length = v.len();
    unsafe { v.set_len(0) };
    for i in 0..length {
        take(unsafe { ptr::read(v.as_ptr().add(i)) });
    }
}

pub struct Stack<T> {
    items: *mut T,
    len: usize,
    room: usize,
}
impl<T: Clone> Stack<T> {
    // RUSTSEC-2021-0033 (stack_dst): the length grows before the element is cloned.
    pub fn push_cloned_bad(&mut self, item: &T) {
        assert!(self.len < self.room);
        let slot = unsafe { self.items.add(self.len) };
        self.len += 1;
        unsafe { ptr::write(slot, item.clone()) }; // expect: panic-safety
    }
    pub fn push_cloned_ok(&mut self, item: &T) {
        assert!(self.len < self.room);
        unsafe { ptr::write(self.items.add(self.len), item.clone()) };
        self.len += 1;
    }

    // RUSTSEC-2021-0052 (id-map): dropped values stay owned while others are cloned.
    pub fn replace_first_bad(&mut self, item: &T) {
        assert!(self.len > 0);
        unsafe {
            ptr::drop_in_place(self.items); // expect: panic-safety
            ptr::write(self.items, item.clone());
        }
    }
    pub fn replace_first_ok(&mut self, item: &T) {
        assert!(self.len > 0);
        unsafe { *self.items = item.clone() };
    }

    pub fn clear_bad(&mut self) {
        let all = ptr::slice_from_raw_parts_mut(self.items, self.len);
        unsafe { ptr::drop_in_place(all) }; // expect: panic-safety
        self.len = 0;
    }
    pub fn clear_ok(&mut self) {
        while self.len > 0 {
            self.len -= 1;
            unsafe { ptr::drop_in_place(self.items.add(self.len)) };
        }
    }
}

pub fn generate_bad<T>(count: usize, make: impl Fn(usize) -> T) -> Vec<T> {
    let mut v: Vec<T> = Vec::with_capacity(count);
    unsafe {
        v.set_len(count);
        for i in 0..count {
            ptr::write(v.as_mut_ptr().add(i), make(i)); // expect: panic-safety
        }
    }
    v
}
pub fn generate_ok<T>(count: usize, make: impl Fn(usize) -> T) -> Vec<T> {
    let mut v: Vec<T> = Vec::with_capacity(count);
    unsafe {
        for i in 0..count {
            ptr::write(v.as_mut_ptr().add(i), make(i));
        }
        v.set_len(count);
    }
    v
}

pub fn update_bad(slot: &mut String, change: fn(String) -> String) {
    unsafe { ptr::write(slot, change(ptr::read(slot))) } // expect: panic-safety
}
pub fn update_ok<T: Copy>(slot: &mut T, change: fn(T) -> T) {
    unsafe { ptr::write(slot, change(ptr::read(slot))) }
}

pub fn refuse_bad(slot: &mut String, is_wrong: bool) {
    let old = unsafe { ptr::read(slot) };
    if is_wrong { panic!("wrong") } // expect: panic-safety
    unsafe { ptr::write(slot, old) };
}
pub fn refuse_ok(slot: &mut String, is_wrong: bool) {
    let old = unsafe { ptr::read(slot) };
    unsafe { ptr::write(slot, old) };
    assert!(!is_wrong);
}

pub fn pad_bad<T: Default>(items: &mut Vec<T>) {
    items.reserve(1);
    let length = items.len();
    unsafe {
        items.set_len(length + 1);
        ptr::write(items.as_mut_ptr().add(length), T::default()); // expect: panic-safety
    }
}
pub fn pad_ok<T: Default>(items: &mut Vec<T>) {
    items.reserve(1);
    let length = items.len();
    unsafe {
        ptr::write(items.as_mut_ptr().add(length), T::default());
        items.set_len(length + 1);
    }
}
