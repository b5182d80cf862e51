#include <stdlib.h>

int *ticket_new(int number) {
    int *ticket = malloc(sizeof *ticket);
    if (ticket)
        *ticket = number;
    return ticket;
}

void ticket_close(int *ticket) {
    free(ticket);
}
