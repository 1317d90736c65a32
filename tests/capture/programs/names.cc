/* A function with overloads in a namespace, one of which is left by an exception. */
namespace shop
{
struct Cart {
    int add(int count)
    {
        if (count > 1)
            throw count;
        return count;
    }
    int add(double count)
    {
        return (int)count;
    }
};
} // namespace shop

static int afterwards(int value)
{
    return value;
}

int main()
{
    shop::Cart cart;
    int sum = cart.add(1) + cart.add(2.0);
    try {
        cart.add(2);
    } catch (int count) {
        sum += afterwards(count);
    }
    return sum - 5;
}
