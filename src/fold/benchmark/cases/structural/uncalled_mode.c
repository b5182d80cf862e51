#ifdef FIXED
static int cost(int units, int level) {
    if (level == 3)
        return units / 2;
    return units + level;
}

int quote(int amount) {
    return cost(amount, 1) ^ cost(amount, 3);
}
#else
static int price(int units, int tier) {
    if (tier == 3)
        return units / 2; // expect: unreachable
    return units + tier;
}

int quote(int amount) {
    return price(amount, 1) ^ price(amount, 2);
}
#endif
