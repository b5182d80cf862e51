use std::io::{self, Read};

pub struct Reader<R> { source: R, buffer: Vec<u8> }

impl<R: Read> Reader<R> {
    pub fn spare_bad(&mut self, len: usize) -> io::Result<()> {
        self.buffer.reserve(len);
        let room = unsafe { self.buffer.get_unchecked_mut(..len) }; // expect: unsafe-api
        self.source.read_exact(room)
    }

    fn private_spare_bad(&mut self, len: usize) -> io::Result<()> {
        self.buffer.reserve(len);
        let room = unsafe { self.buffer.get_unchecked_mut(..len) }; // expect: unsafe-api
        self.source.read_exact(room)
    }

    fn spare_ok(&mut self, len: usize) -> io::Result<()> {
        self.buffer.resize(len, 0);
        let room = unsafe { self.buffer.get_unchecked_mut(..len) };
        self.source.read_exact(room)
    }

    fn tail_bad(&mut self) -> io::Result<usize> {
        let used = self.buffer.len();
        self.buffer.reserve(64);
        let room = unsafe { std::slice::from_raw_parts_mut(self.buffer.as_mut_ptr().add(used), 64) }; // expect: unsafe-api
        self.source.read(room)
    }

    fn head_ok(&mut self) -> io::Result<usize> {
        let used = self.buffer.len();
        self.buffer.reserve(64);
        let room = unsafe { std::slice::from_raw_parts_mut(self.buffer.as_mut_ptr(), used) };
        self.source.read(room)
    }

    fn capacity_bad(&mut self) -> io::Result<usize> {
        let (used, all) = (self.buffer.len(), self.buffer.capacity());
        unsafe { self.buffer.set_len(all) }; // expect: unsafe-api
        self.source.read(&mut self.buffer[used..])
    }

    fn capacity_ok(&mut self) -> io::Result<usize> {
        let (used, all) = (self.buffer.len(), self.buffer.capacity());
        self.buffer.resize(all, 0);
        self.source.read(&mut self.buffer[used..])
    }

    fn grown_bad(&mut self, len: usize) -> io::Result<()> {
        if len > self.buffer.len() {
            self.buffer.reserve(len - self.buffer.len());
        }
        unsafe { self.buffer.set_len(len) }; // expect: unsafe-api
        self.source.read_exact(&mut self.buffer)
    }

    fn cleared_bad(&mut self, len: usize) -> io::Result<()> {
        self.buffer.clear();
        self.buffer.reserve(len);
        unsafe { self.buffer.set_len(len) }; // expect: unsafe-api
        self.source.read_exact(&mut self.buffer[..])
    }

    fn unreserved_bad(&mut self, len: usize) -> io::Result<()> {
        if len <= self.buffer.len() {
            return Ok(());
        }
        unsafe { self.buffer.set_len(len) }; // expect: unsafe-api
        self.source.read_exact(&mut self.buffer)
    }

    fn shortened_ok(&mut self, len: usize) -> io::Result<()> {
        assert!(len <= self.buffer.len());
        unsafe { self.buffer.set_len(len) };
        self.source.read_exact(&mut self.buffer)
    }
}

pub fn closure_bad<F: FnMut(&mut [u8]) -> usize>(len: usize, fill: &mut F) -> usize {
    let mut buffer = Vec::with_capacity(len);
    unsafe { buffer.set_len(len) }; // expect: unsafe-api
    fill(&mut buffer)
}

unsafe fn as_bytes<T>(values: &mut [T]) -> &mut [u8] {
    std::slice::from_raw_parts_mut(values.as_mut_ptr() as *mut u8, std::mem::size_of_val(values))
}

pub fn typed_bad<T: Copy, R: Read>(source: &mut R, values: &mut Vec<T>, len: usize) -> io::Result<()> {
    values.clear();
    values.reserve(len);
    unsafe { values.set_len(len) }; // expect: unsafe-api
    source.read_exact(unsafe { as_bytes(&mut values[..]) })
}

unsafe fn blank(len: usize) -> Vec<u8> {
    let mut buffer = Vec::with_capacity(len);
    buffer.set_len(len); // expect: unsafe-api
    buffer
}

pub fn helper_bad<R: Read>(source: &mut R) -> io::Result<Vec<u8>> {
    let mut buffer = unsafe { blank(16) };
    source.read_exact(&mut buffer)?;
    Ok(buffer)
}

pub fn array_bad<R: Read>(source: &mut R) -> io::Result<usize> {
    let mut buffer: [u8; 64] = unsafe { std::mem::MaybeUninit::uninit().assume_init() }; // expect: unsafe-api
    source.read(&mut buffer)
}

pub struct Ring<T> { items: Box<[T]> }
pub fn ring_bad<T: Copy>(size: usize) -> std::sync::Arc<Ring<T>> {
    let mut items = Vec::<T>::with_capacity(size);
    unsafe { items.set_len(size) }; // expect: unsafe-api
    std::sync::Arc::new(Ring { items: items.into_boxed_slice() })
}
