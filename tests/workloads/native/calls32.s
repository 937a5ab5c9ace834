# A 32-bit program that makes a file and removes it: unlink has the number of the 64-bit mprotect.
	.globl _start
_start:
	mov $8, %eax	# creat
	mov $path, %ebx
	mov $0600, %ecx
	int $0x80
	mov $10, %eax	# unlink
	mov $0x100000, %esi	# where mprotect has its size
	int $0x80
	mov %eax, %ebx
	mov $1, %eax	# exit
	int $0x80
path:	.asciz "made"
