"""Download, storage, transfer and staging of weight files."""
