use std::cell::UnsafeCell;
use std::marker::PhantomData;

pub struct LateBad<T>(UnsafeCell<Option<T>>);
unsafe impl<T: Sync> Sync for LateBad<T> {} // expect: unsafe-api
impl<T> LateBad<T> {
    pub fn get<F: FnOnce() -> T>(&self, _make: F) -> &T { unimplemented!() }
}

pub struct LateOk<T>(UnsafeCell<Option<T>>);
unsafe impl<T: Send + Sync> Sync for LateOk<T> {}
impl<T> LateOk<T> {
    pub fn get<F: FnOnce() -> T>(&self, _make: F) -> &T { unimplemented!() }
}

pub trait Sink<T> {
    fn push(&self, value: T);
}

pub struct PipeBad<T>(usize, PhantomData<fn(T)>);
unsafe impl<T> Send for PipeBad<T> {} // expect: unsafe-api
impl<T> Sink<T> for PipeBad<T> {
    fn push(&self, _value: T) {}
}

pub struct KeyOk<T>(usize, PhantomData<T>);
unsafe impl<T> Send for KeyOk<T> {}
impl<T> KeyOk<T> {
    pub fn names(&self, _value: &T) -> bool { false }
}

pub struct SlotBad<T>(UnsafeCell<T>);
unsafe impl<T: Send> Sync for SlotBad<T> {} // expect: unsafe-api
impl<T> std::ops::Deref for SlotBad<T> {
    type Target = T;
    fn deref(&self) -> &Self::Target { unimplemented!() }
}

mod private {
    pub trait Sealed {}
}
pub trait Mode: private::Sealed {}
pub struct ModalOk<M: Mode>(*mut u8, M);
unsafe impl<M: Mode> Send for ModalOk<M> {}

pub struct ErasedBad<T>(Box<dyn Sink<T>>);
unsafe impl<T> Send for ErasedBad<T> {} // expect: unsafe-api
pub struct ErasedOk<T>(*mut u8, Box<dyn Sink<T> + Send>);
unsafe impl<T> Send for ErasedOk<T> {}

pub struct StaticOk<T>(UnsafeCell<Option<T>>);
unsafe impl<T: Sync> Sync for StaticOk<T> {}
impl<T> StaticOk<T> {
    pub fn get<F: FnOnce() -> T>(&'static self, _make: F) -> &T { unimplemented!() }
}

mod parts {
    pub struct GivenBad<T>(*mut T);
    unsafe impl<T> Send for GivenBad<T> {} // expect: unsafe-api
    pub struct InVariantBad<T>(*mut T);
    unsafe impl<T> Send for InVariantBad<T> {} // expect: unsafe-api
    pub struct KeptOk<T>(*mut T);
    unsafe impl<T> Send for KeptOk<T> {}
}
pub fn part<T>() -> Option<parts::GivenBad<T>> { None }
pub enum Whole<T> { Part(parts::InVariantBad<T>, *const T) }
fn _kept<T>() -> Option<parts::KeptOk<T>> { None }

pub struct OnceBad<T>(std::sync::OnceLock<T>);
unsafe impl<T> Send for OnceBad<T> {} // expect: unsafe-api
pub struct OnceOk<T>(std::sync::OnceLock<T>);
unsafe impl<T: Send> Send for OnceOk<T> {}
