"""Arrays and spacing in, masks and numbers out. Nothing here knows a DICOM tag, a file or a socket."""
