/* A Python module: work(n) calls square n times. */
#include <Python.h>

__attribute__((noinline)) static long square(long i)
{
    __asm__ volatile("");
    return i * i;
}

static PyObject *work(PyObject *module, PyObject *count)
{
    long total = 0;
    for (long i = PyLong_AsLong(count); i > 0; i--)
        total += square(i);
    return PyLong_FromLong(total);
}

static PyMethodDef methods[] = { { "work", work, METH_O }, { 0 } };
static PyModuleDef definition = { PyModuleDef_HEAD_INIT, "extension", .m_methods = methods };

PyMODINIT_FUNC PyInit_extension(void) { return PyModule_Create(&definition); }
