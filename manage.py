#!/usr/bin/env python
from retention.config.entry import main

if __name__ == "__main__":
    main()
