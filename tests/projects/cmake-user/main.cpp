#include <vector>

extern "C" void work(void);

int main(int count, char **)
{
    for (int i = 0; i < 3; i++)
        work();
    return std::vector<int>(count).size() != 1;
}
