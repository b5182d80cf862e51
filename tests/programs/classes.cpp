#include <cstdio>

struct Named {
    int tag = 1;
    virtual const char *name() const { return "named"; }
    virtual ~Named() { std::printf("~%s\n", name()); }
};
struct Sized {
    virtual int size() const = 0;
    virtual int operator()(int n) { return n; }
    virtual ~Sized() = default;
};
struct Box : Named, Sized {
    int side;
    explicit Box(int side) : side(side) {}
    const char *name() const override { return "box"; }
    int size() const override { return side * tag; }
    int operator()(int n) override { return n + side; }
    ~Box() override { std::printf("~box %s\n", Named::name()); }
};

template <typename T, int N> struct Stack {
    T items[N] = {};
    int count = 0;
    static inline int pushes = 0;
    void push(const T &item) { items[count++] = item; pushes++; }
    T &operator[](int index) { return items[index]; }
    T *begin() { return items; }
    T *end() { return items + count; }
    int capacity() const { return N; }
};

struct Countdown {
    struct Cursor {
        int left;
        int operator*() const { return left; }
        Cursor &operator++() { left--; return *this; }
        bool operator!=(const Cursor &other) const { return left != other.left; }
    };
    Cursor begin() const { return {3}; }
    Cursor end() const { return {0}; }
};

struct Vec {
    int x, y;
    friend Vec operator+(Vec a, const Vec &b) { return {a.x + b.x, a.y + b.y}; }
    bool operator==(const Vec &) const = default;
    int scaled(int by = 10) const { return [this, by] { return x * by; }(); }
};

template <typename F> int apply(F function, int value) { return function(value); }
template <typename T> T larger(T a, T b) {
    if constexpr (sizeof(T) > 4) return a + b; else return a > b ? a : b;
}
static int &either(bool first, int &a, int &b) { return first ? a : b; }
static int startup = larger(3, 4);

int main() {
    Sized *sized = new Box(6);
    std::printf("%d %d %s\n", sized->size(), (*sized)(1), dynamic_cast<Named *>(sized)->name());
    std::printf("%d\n", static_cast<Box *>(sized)->side);
    delete sized;
    Stack<long, 4> stack;
    stack.push(5);
    stack.push(6);
    stack[0] += 10;
    for (auto &item : stack) item++;
    for (long item : stack) std::printf("%ld ", item);
    for (int left : Countdown{}) std::printf("%d ", left);
    int plain[] = {7, 8};
    for (int bump = 1; int item : plain) std::printf("%d ", item + bump);
    std::printf("%d %d %d\n", stack.capacity(), stack.pushes, startup);
    int total = 0, step = 2;
    auto add = [&total, step, offset = step + 1](int n) mutable { total += n + step++ + offset; };
    add(1);
    add(1);
    std::printf("%d %d\n", total, apply([=](auto n) { return n * step + total; }, 4));
    Vec sum = Vec{1, 2} + Vec{.x = 3, .y = 4};
    auto [x, y] = sum;
    auto &[left, right] = plain;
    either(false, left, right) = 9;
    std::printf("%d %d %d %d %d\n", x, y, plain[1], sum.scaled(), sum != Vec{4, 6});
    if (int doubled = x * 2; doubled > 5) std::printf("%ld\n", larger(2L, 3L));
    if (total++; total) std::printf("%d\n", total);
    switch (int chosen = y - 1; chosen) { case 5: std::puts("five"); break; default: std::puts("no"); }
    while (int more = step--) std::printf("%d", more);
    std::printf(" %d %d\n", Vec().x, int{});
    return 0;
}
