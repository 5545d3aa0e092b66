;; Fills a weak table and the table of symbols with entries that die at once.
;; usage: guile weak_tables.scm SCALE
(define table (make-weak-key-hash-table))

(do ((count (* 20000 (string->number (cadr (command-line)))) (1- count))
     (sum 0 (let ((key (list count)))
              (hashq-set! table key (string->symbol (number->string count)))
              (+ sum (string-length (symbol->string (hashq-ref table key)))))))
    ((zero? count) (format #t "checksum ~a~%" sum)))
