use std::mem::{self, MaybeUninit};
use std::ptr;

pub struct Stack<T> { items: [MaybeUninit<T>; 8], len: usize, is_set: bool }

impl<T> Drop for Stack<T> {
    fn drop(&mut self) {
        for item in &mut self.items[..self.len] {
            unsafe { item.assume_init_drop() };
        }
    }
}

impl<T> Stack<T> {
    pub fn clear_bad(&mut self) {
        for item in &mut self.items[..self.len] {
            unsafe { item.assume_init_drop() }; // expect: panic-safety
        }
        self.len = 0;
    }

    pub fn clear_ok(&mut self) {
        let len = mem::take(&mut self.len);
        for item in &mut self.items[..len] {
            unsafe { item.assume_init_drop() };
        }
    }

    pub fn truncate_bad(&mut self, len: usize) {
        for i in len..self.len {
            unsafe { self.items[i].as_mut_ptr().drop_in_place() }; // expect: panic-safety
        }
        self.len = len;
    }

    pub fn drain_bad(&mut self) {
        for i in 0..self.len {
            drop(unsafe { self.items[i].as_ptr().read() }); // expect: panic-safety
        }
        self.len = 0;
    }

    pub fn unset_bad(&mut self) {
        if self.is_set {
            unsafe { ptr::drop_in_place(self.items[0].as_mut_ptr()) }; // expect: panic-safety
            self.is_set = false;
        }
    }

    pub fn unset_ok(&mut self) {
        if self.is_set {
            self.is_set = false;
            unsafe { ptr::drop_in_place(self.items[0].as_mut_ptr()) };
        }
    }

    pub fn replace_bad(&mut self, value: T) {
        unsafe { self.items[0].assume_init_drop() }; // expect: panic-safety
        self.items[0].write(value);
    }

    pub fn replace_ok(&mut self, value: T) {
        let old = unsafe { self.items[0].assume_init_read() };
        self.items[0].write(value);
        drop(old);
    }

    pub fn push_bad(&mut self, value: &T) where T: Clone {
        self.len += 1;
        self.items[self.len - 1].write(value.clone()); // expect: panic-safety
    }

    pub fn push_ok(&mut self, value: &T) where T: Clone {
        self.items[self.len].write(value.clone());
        self.len += 1;
    }
}
