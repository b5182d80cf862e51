class Tank {
    unsigned level = 0;
    unsigned size = 100;

public:
    unsigned room() const { return level < size ? size - level : 0; } // expect: class-dup
    bool fits(unsigned more) const { return more <= size && level <= size - more; }
};

class Shelf {
    unsigned used = 0;
    unsigned width = 100;

public:
#ifdef FIXED
    unsigned left() const { return used < width ? (width - used) / 2 : 1; }
    bool takes(unsigned extra) const { return extra < width && used > extra; }
#else
    unsigned left() const { return used >= width ? 0 : width - used; }
    bool takes(unsigned extra) const { return !(extra > width || used > width - extra); }
#endif
};

unsigned spare(const Tank &tank, const Shelf &shelf) {
    return tank.fits(1) && shelf.takes(1) ? tank.room() : shelf.left();
}
