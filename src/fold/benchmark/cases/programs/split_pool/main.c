int *ticket_new(int number);
void ticket_close(int *ticket);

int main(void) {
    int *ticket = ticket_new(0);
    if (!ticket)
        return 0;
#ifdef FIXED
    int number = *ticket;
    ticket_close(ticket);
#else
    ticket_close(ticket);
    int number = *ticket; // expect: uaf
#endif
    return number;
}
