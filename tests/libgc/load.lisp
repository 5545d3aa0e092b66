;; Threads, weak tables, finalizers, non-local exits and fork, under a steady churn. What it prints
;; does not depend on when collections happen.
(defun tree (depth)
  (if (zerop depth) (list 1.5d0 (make-string 40)) (cons (tree (1- depth)) (tree (1- depth)))))
(defun leaves (node)
  (if (numberp (car node)) 1 (+ (leaves (car node)) (leaves (cdr node)))))
(defun churn (rounds)
  (loop repeat rounds sum (+ (leaves (tree 7)) (length (make-list 30000)))))
(defun show (name value) (format t "~a ~a~%" name value))

(defun weak-tables ()
  (let* ((table (make-hash-table :test 'eq :weakness :key))
         (pointers '())
         (kept (loop for number below 3000
                     for key = (vector number)
                     do (setf (gethash key table) (princ-to-string number))
                        (push (ext:make-weak-pointer key) pointers)
                        (when (zerop (mod number 10)) (churn 1))
                     when (zerop (mod number 10)) collect key)))
    (ext:gc t)
    (list (loop for key in kept always (equal (gethash key table) (princ-to-string (aref key 0))))
          (<= 300 (count-if #'ext:weak-pointer-value pointers) 400))))

(defvar *finalized* (make-array 1000 :initial-element nil))
(defun note-finalized (object) (setf (aref *finalized* (aref object 0)) (leaves (aref object 1))))
(defun finalizers ()
  (let ((kept (loop for number below 1000
                    for object = (vector number (tree 3))
                    do (ext:set-finalizer object #'note-finalized)
                    when (evenp number) collect object)))
    (loop repeat 50 while (< (count 8 *finalized*) 450) do (churn 2) (ext:gc t))
    (list (>= (count 8 *finalized*) 450)
          (loop for object in kept never (aref *finalized* (aref object 0))))))

;; ECL keeps bindings and pending arguments in stacks that only its hook shows to the collector.
(defvar *bound* nil)
(defun nested (depth)
  (let ((*bound* (tree 5)))
    (+ (leaves (car (list (tree 4) (catch 'out (churn 3) (throw 'out nil)))))
       (if (zerop depth) 0 (let ((*bound* nil)) (nested (1- depth))))
       (leaves *bound*))))

(show "weak" (weak-tables))
(show "finalizers" (finalizers))
(show "stacks" (nested 100))
(show "threads" (mapcar #'mp:process-join
                        (loop repeat 3 collect (mp:process-run-function "worker" #'nested 80))))
(show "fork" (nth-value 1 (ext:run-program "sh" '("-c" "exit 7") :output nil)))
(show "bignums" (loop repeat 3000 sum (integer-length (expt 7 2000))))
