/* Spins for ever in deep stacks of many lengths, which take megabytes to spell out. */
#define SHALLOWEST 500
#define DEPTHS 400

static volatile int sink;

__attribute__((noipa)) static void descend_through_a_function_whose_name_is_rather_long(int depth)
{
	if (depth)
		descend_through_a_function_whose_name_is_rather_long(depth - 1);
	for (int i = 0; i < (depth ? 1 : 100000); i++)
		sink++;
}

int main(void)
{
	for (unsigned i = 0;; i++)
		descend_through_a_function_whose_name_is_rather_long(SHALLOWEST + i % DEPTHS);
}
