"""The data file: `data_file` opens it, `file_format` reads it, and `writer` keeps it current."""
