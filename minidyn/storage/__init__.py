"""Everything that the emulator keeps: tables, change logs and metadata, under one undo journal."""
