// SPDX-License-Identifier: GPL-2.0-only
/* The python command, for linking with libpython. */
int Py_BytesMain(int argc, char **argv);

int main(int argc, char **argv)
{
	return Py_BytesMain(argc, argv);
}
