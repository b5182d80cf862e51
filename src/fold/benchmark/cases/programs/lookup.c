// arguments: x
#include <stddef.h>

struct port {
    int number;
    int speed;
};

static struct port ports[2] = {{80, 10}, {443, 20}};

int main(int argc, char **argv) {
    struct port *chosen = NULL;
    (void)argv;
    if (argc > 2)
        chosen = &ports[1];
#ifdef FIXED
    if (chosen == NULL)
        return 0;
#endif
    return chosen->speed != 20; // expect: null-deref
}
