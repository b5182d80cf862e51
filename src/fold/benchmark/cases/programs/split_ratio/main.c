int percent(int part, int whole);

int main(void) {
    int planned = 0;
    return percent(3, planned);
}
