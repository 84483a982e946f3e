      * SPDX-License-Identifier: GPL-2.0-only
      * Spends its time in arithmetic.
       IDENTIFICATION DIVISION.
       PROGRAM-ID. APPLE-HARVEST.
       DATA DIVISION.
       WORKING-STORAGE SECTION.
       01 CROP PIC 9(9) VALUE 3.
       PROCEDURE DIVISION.
           PERFORM 500000 TIMES
               COMPUTE CROP = CROP * 7 + 1
           END-PERFORM.
           STOP RUN.
