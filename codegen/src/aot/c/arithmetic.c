KG_HELPER int kg_add(int64_t a, int64_t b, int64_t *result) {
    const int fails = b > 0 ? a > INT64_MAX - b : a < INT64_MIN - b;
    *result = fails ? 0 : a + b;
    return fails;
}

KG_HELPER int kg_sub(int64_t a, int64_t b, int64_t *result) {
    const int fails = b < 0 ? a > INT64_MAX + b : a < INT64_MIN + b;
    *result = fails ? 0 : a - b;
    return fails;
}

KG_HELPER int kg_mul(int64_t a, int64_t b, int64_t *result) {
    const uint64_t x = a < 0 ? 0 - (uint64_t)a : (uint64_t)a, y = b < 0 ? 0 - (uint64_t)b : (uint64_t)b;
    const uint64_t limit = (uint64_t)INT64_MAX + ((a < 0) != (b < 0));
    const int fails = (x | y) >> 31 && y != 0 && x > limit / y;
    *result = fails ? 0 : a * b;
    return fails;
}

KG_HELPER int kg_div(int64_t a, int64_t b, int64_t *result) {
    const int fails = b == 0 || (a == INT64_MIN && b == -1);
    *result = fails ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0));
    return fails;
}

KG_HELPER int kg_mod(int64_t a, int64_t b, int64_t *result) {
    const int64_t rest = b == 0 || b == -1 ? 0 : a % b;
    *result = rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    return b == 0;
}

KG_HELPER int64_t kg_min(int64_t a, int64_t b) { return a < b ? a : b; }

KG_HELPER int64_t kg_max(int64_t a, int64_t b) { return a > b ? a : b; }
