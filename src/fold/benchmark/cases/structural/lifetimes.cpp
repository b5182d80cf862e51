#include <utility>
#include <vector>

void keep(std::vector<int> values);

int handed_over(std::vector<int> values) {
    keep(std::move(values));
#ifdef FIXED
    values = {1};
#endif
    return values[0]; // expect: use-after-move
}

int first_after_growth(std::vector<int> &values) {
    auto first = values.begin();
    values.push_back(1);
#ifdef FIXED
    first = values.begin();
#endif
    return *first; // expect: iterator-invalidation
}
