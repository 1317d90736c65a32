// Templates, virtual calls, lambdas and exceptions.
#include <algorithm>
#include <cstdio>
#include <map>
#include <stdexcept>
#include <vector>

struct Price {
    virtual int of(int amount) const = 0;
};

struct Bulk : Price {
    int of(int amount) const override
    {
        if (amount > 17)
            throw std::range_error("too many");
        return amount * 2;
    }
};

template <typename Number> Number twice(Number number)
{
    if (number > 10)
        return number;
    return number + number;
}

int main()
{
    Bulk bulk;
    const Price &price = bulk;
    std::vector<int> amounts;
    std::map<int, long> totals;
    for (int i = 0; i < 20; i++)
        amounts.push_back(i * 7 % 20);
    std::sort(amounts.begin(), amounts.end(), [](int a, int b) { return a > b; });
    long odd = std::count_if(amounts.begin(), amounts.end(), [](int a) { return a % 2; });
    for (int amount : amounts) {
        try {
            totals[amount % 3] += twice(price.of(amount));
        } catch (const std::range_error &) {
            odd = twice(odd);
        }
    }
    std::printf("%ld %ld\n", odd, totals[0]);
}
