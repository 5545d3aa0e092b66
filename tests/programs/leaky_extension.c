// A Python extension that leaks an object which the interpreter allocates.
#include <Python.h>

static PyObject* LoseBytes(PyObject* module, PyObject* unused) {
  (void)module, (void)unused;
  // Too large for Python's own allocator, so it comes from malloc.
  if (PyBytes_FromStringAndSize(NULL, 7000) == NULL) return NULL;  // LoseBytes
  Py_RETURN_NONE;
}

static PyMethodDef methods[] = {{"lose_bytes", LoseBytes, METH_NOARGS, NULL}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "leaky", .m_methods = methods};

PyMODINIT_FUNC PyInit_leaky(void) { return PyModule_Create(&definition); }
