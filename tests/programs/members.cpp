// Virtual bases, pointers to members and structured bindings.
#include <cstdio>
#include <new>

struct Device {
    int id;
    explicit Device(int number) : id(number) { printf("device %d\n", id); }
    Device(const Device &other) : id(other.id + 100) {}
    virtual ~Device() { printf("~device %d\n", id); }
    virtual int rate() const { return 1; }
};
struct Label {
    long text = 5;
};
struct Reader : virtual Device {
    int in;
    Reader() : Device(1), in(id * 2) {}
    ~Reader() override { printf("~reader %d\n", id); }
};
struct Writer : Label, virtual Device {
    int out;
    Writer() : Device(2), out(id * 3) {}
    explicit Writer(int more) : Writer() { out += more; }
    int rate() const override { return out + id; }
};
struct Duplex : Reader, Writer {
    Duplex() : Device(7), Writer(1) {}
};

int id_of(Writer *writer) {
    Device *device = writer;
    return device ? device->id : -1;
}

struct Point {
    int x, y;
    int sum(int more) const { return x + y + more; }
    int product(int more) const { return x * y * more; }
};
struct Named : Point {
    int name;
};
int Point::*const AXES[] = {&Point::x, &Point::y};
int (Point::*const STEPS[])(int) const = {&Point::sum, &Point::product};

int main() {
    {
        Duplex both;
        Writer alone(4), several[2];
        Duplex copy = both;
        Device &device = both;
        printf("%d %d %d %ld\n", both.in, both.out, device.rate(), both.text);
        printf("%d %d %d %d\n", id_of(&both), id_of(&alone), id_of(several + 1), id_of(nullptr));
        printf("%d %d\n", copy.id, copy.out);
    }
    Device *owned = new Duplex;
    printf("%d\n", dynamic_cast<Writer *>(owned)->out);
    delete owned;

    Named point{{3, 4}, 9};
    int Named::*chosen = nullptr;
    printf("%d\n", chosen ? 1 : 0);
    for (auto axis : AXES) {
        chosen = axis;
        point.*chosen += 1;
        printf("%d %d\n", (&point)->*axis, chosen == &Named::y);
    }
    for (auto step : STEPS)
        printf("%d %d\n", (point.*step)(2), ((&point)->*step)(3));

    alignas(Reader) char room[sizeof(Reader)];
    Reader *placed = new (room) Reader;
    printf("%d\n", placed->id);
    placed->~Reader();
}
