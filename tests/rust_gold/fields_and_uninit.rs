// Private fields as constructors leave them, `assume_init`, and promises of private types.
use std::mem::MaybeUninit;

pub struct Grid { cells: Vec<u8>, width: usize }
impl Grid {
    pub fn new(cells: Vec<u8>, width: usize) -> Option<Grid> {
        if width > cells.len() { return None }
        Some(Grid { cells, width })
    }
    pub fn at(&self, x: usize) -> u8 {
        assert!(x < self.width);
        unsafe { *self.cells.get_unchecked(x) }
    }
}

pub struct Loose { cells: Vec<u8>, width: usize }
impl Loose {
    pub fn new(cells: Vec<u8>, width: usize) -> Loose { Loose { cells, width } }
    pub fn at(&self, x: usize) -> u8 {
        assert!(x < self.width);
        unsafe { *self.cells.get_unchecked(x) } // expect: unchecked-index
    }
}

pub fn next(bytes: &[u8], i: usize) -> u8 {
    assert!(i + 1 < bytes.len());
    unsafe { *bytes.get_unchecked(i + 1) }
}

pub fn start_bad(bytes: &[u8], start: usize, count: usize) -> u8 {
    assert!(count > 0 && start + count <= bytes.len());
    unsafe { *bytes.get_unchecked(start) } // expect: unchecked-index
}

pub fn slots<T>() -> [MaybeUninit<T>; 4] { unsafe { MaybeUninit::uninit().assume_init() } }

pub fn slots_bad<T>() -> [T; 4] {
    unsafe { MaybeUninit::uninit().assume_init() } // expect: unsafe-api
}

pub fn filled(wanted: bool) -> u32 {
    let mut slot = MaybeUninit::<u32>::uninit();
    if wanted { slot.write(1); } else { unsafe { slot.as_mut_ptr().write(2) } }
    unsafe { slot.assume_init() }
}

pub fn filled_bad(wanted: bool) -> u32 {
    let mut slot = MaybeUninit::<u32>::uninit();
    if wanted { slot.write(1); }
    unsafe { slot.assume_init() } // expect: unsafe-api
}

type Link<T> = Option<Box<T>>;
struct Inner<T>(Link<T>);
unsafe impl<T> Send for Inner<T> {} // expect: unsafe-api
pub struct Outer<T>(Inner<T>);

struct Core<T>(Link<T>);
unsafe impl<T> Send for Core<T> {}
pub struct Bounded<T>(Core<T>);
unsafe impl<T: Send> Send for Bounded<T> {}

pub fn boxed<T: Copy>(size: usize) -> Box<[MaybeUninit<T>]> {
    let mut slots = Vec::with_capacity(size);
    unsafe { slots.set_len(size) };
    slots.into_boxed_slice()
}

pub fn boxed_bad<T: Copy>(size: usize) -> Box<[T]> {
    let mut slots = Vec::with_capacity(size);
    unsafe { slots.set_len(size) }; // expect: unsafe-api
    slots.into_boxed_slice()
}
