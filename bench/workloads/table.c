/* Work for the traced compiler: a hash table, a sort and a small interpreter. It is never run. */
struct entry {
    const char *key;
    double value;
    struct entry *next;
};

static unsigned hash(const char *key)
{
    unsigned sum = 5381;
    while (*key)
        sum = sum * 33 ^ (unsigned char)*key++;
    return sum;
}

struct entry *find(struct entry **table, unsigned size, const char *key)
{
    struct entry *entry = table[hash(key) % size];
    while (entry && __builtin_strcmp(entry->key, key) != 0)
        entry = entry->next;
    return entry;
}

void sort(struct entry *entries, int count)
{
    for (int gap = count / 2; gap; gap /= 2) {
        for (int i = gap; i < count; i++) {
            struct entry moved = entries[i];
            int j = i;
            for (; j >= gap && entries[j - gap].value > moved.value; j -= gap)
                entries[j] = entries[j - gap];
            entries[j] = moved;
        }
    }
}

double evaluate(const char *code, double *stack)
{
    for (;; code++) {
        switch (*code) {
        case '+':
            stack--;
            stack[0] += stack[1];
            break;
        case '*':
            stack--;
            stack[0] *= stack[1];
            break;
        case 0:
            return *stack;
        default:
            *++stack = *code - '0';
        }
    }
}
