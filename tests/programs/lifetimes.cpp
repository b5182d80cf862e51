#include <cstdio>
#include <new>
#include <utility>

struct Loud {
    int id;
    Loud(int id = 0) : id(id) { std::printf("make %d\n", id); }
    Loud(const Loud &other) : id(other.id + 100) { std::printf("copy %d\n", id); }
    Loud(Loud &&other) : id(other.id + 1000) { std::printf("move %d\n", id); }
    Loud &operator=(const Loud &other) { std::printf("assign %d\n", id = other.id); return *this; }
    ~Loud() { std::printf("drop %d\n", id); }
    explicit operator bool() const { return id != 0; }
};

struct Pair { Loud first{1}; Loud second; int plain = 7; };
struct Holder : Loud {
    Loud rest[2];
    int late;
    Holder(int n) : Loud(n), late(n * 2) {}
    Holder() : Holder(40) { std::puts("delegated"); }
    ~Holder() { if (late == 80) return; std::puts("body"); }
};
struct Inherits : Loud { using Loud::Loud; int extra = 3; };
struct Fragile {
    Loud before{50};
    Fragile() { throw 5; }
};
struct Problem { int code; };
struct Worse : Problem {};

static Loud named(int id) { Loud result(id); result.id++; return result; }
static Loud either(bool left) { Loud a(11), b(12); if (left) return a; return b; }
static int by_value(Loud value) { return value.id; }
static int once() { static Loud *kept = new Loud(60); return kept->id; }
static void fail(int code) { Loud guard(70); if (code) throw Worse{{code}}; }

int main() {
    {
        Loud a(2);
        Loud b = a, c = std::move(a);
        const Loud &extended = Loud(3);
        std::printf("%d\n", Loud(4).id + extended.id);
        b = named(5);
        std::printf("%d\n", by_value(c));
        Loud chosen = either(false);
    }
    {
        Pair pair;
        Pair copy = pair;
        copy = pair;
        Pair listed{Loud(8)};
        std::printf("%d %d\n", copy.plain, listed.plain);
        Holder holder;
        Inherits inherits(9);
        std::printf("%d\n", inherits.extra);
    }
    for (int i = 0; i < 2; i++) {
        Loud turn(20 + i);
        if (i && Loud(30)) break;
        int picked = i ? Loud(31).id : Loud(32).id;
        if (Loud tested{picked}) continue;
    }
    delete new Holder(41);
    delete[] new Loud[2];
    alignas(Loud) char storage[sizeof(Loud)];
    Loud *placed = new (storage) Loud(42);
    placed->~Loud();
    int *numbers = new int[3]{4, 5}, *zero = new (std::nothrow) int();
    std::printf("%d %d %d %d\n", numbers[1], numbers[2], *zero, once() + once());
    try {
        try {
            Loud outer(71);
            fail(6);
        } catch (int) {
            std::puts("wrong");
        } catch (const Problem &problem) {
            std::printf("caught %d\n", problem.code);
            throw;
        }
    } catch (...) {
        std::puts("again");
    }
    try { Fragile fragile; } catch (int code) { std::printf("%d\n", code); }
    return 0;
}
