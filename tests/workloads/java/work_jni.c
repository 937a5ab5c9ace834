/* The native half of Work.java. */
#include <fcntl.h>
#include <jni.h>
#include <unistd.h>

#include "../spin.h"

static FRAME void read_zeroes(void)
{
	static char zeroes[4 << 20];
	int fd = open("/dev/zero", O_RDONLY | O_CLOEXEC);

	for (int i = 0; i < 16; i++)
		if (read(fd, zeroes, sizeof(zeroes)) < 0)
			_exit(1);
	close(fd);
}

JNIEXPORT FRAME void JNICALL Java_demo_Work_callNative(JNIEnv *env, jclass work)
{
	read_zeroes();
	(*env)->CallStaticVoidMethod(env, work,
				     (*env)->GetStaticMethodID(env, work, "back", "()V"));
}
